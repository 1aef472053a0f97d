/* Memory that processes pass to one another. The card counts it once, for as long as any of them
 * holds it. */
#ifndef TRANCHE_SIM_MACHINE_SHARES_H
#define TRANCHE_SIM_MACHINE_SHARES_H

#include "machine/schedule.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    SHARE_COUNT = 4096
};

/* The strongest hold decides whose memory it is. */
enum hold {
    HOLD_NONE,
    HOLD_DESCRIPTOR, /* only an open file descriptor, which NVML puts in no process's figure */
    HOLD_IMPORTER,
    HOLD_OWNER /* the bytes are among those that the process took from the card */
};

struct share {
    _Atomic uint64_t generation, bytes;
    atomic_int card;
    atomic_uchar holds[SLOT_COUNT];
};

/* What travels between processes. Zeroed, it names nothing. */
struct share_name {
    uint64_t index, generation, bytes;
    int64_t card;
};

/* Takes the owner's hold. False if the table is full. */
bool share_create(int card, uint64_t bytes, struct share_name *name);

/* Takes an importer's hold. False if the memory is gone or the name is not one. */
bool share_join(const struct share_name *name);

void share_set_hold(const struct share_name *name, enum hold hold);

/* Whether this process has a hold of any kind. */
bool shares_any_held(void);

/* Drops what the slot's last process left. */
void shares_forget(int slot);

/* What has outlived its owner's hold and so falls to this slot, or to any if that is NOBODY. */
uint64_t shares_inherited_bytes(int card, int slot, enum hold weakest);

#endif

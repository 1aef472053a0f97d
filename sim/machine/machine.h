/* The file that the processes of one simulated machine share. All zeros is an idle machine. No
 * process ever waits for another here, so any may be killed or stopped at any instruction. */
#ifndef TRANCHE_SIM_MACHINE_MACHINE_H
#define TRANCHE_SIM_MACHINE_MACHINE_H

#include "machine/schedule.h"
#include "machine/settings.h"

#include <stdatomic.h>

enum {
    HISTORY_CHANGES = 1 << 16,
    SCHEDULE_WORDS = sizeof(struct schedule) / sizeof(uint64_t)
};

struct shared_card {
    /* A process writes a new schedule into whichever of its two drafts is not current, and then
     * swaps it in. This holds the draft's index, under a count of swaps. */
    _Atomic uint64_t current;
    _Atomic uint64_t used_bytes[SLOT_COUNT];
    _Atomic uint64_t drafts[2 * SLOT_COUNT][SCHEDULE_WORDS];
    _Atomic uint64_t history[HISTORY_CHANGES];
};

struct machine {
    atomic_int pids[SLOT_COUNT];
    struct shared_card cards[MAX_CARDS];
};

extern struct machine *machine;
extern int own_slot; /* NOBODY until machine_join */

bool machine_open(struct error *error);

/* Takes a slot, held by a lock that the kernel drops when the process ends or execs. */
bool machine_join(struct error *error);

/* For the child of a fork, which would otherwise keep its parent's slot alive. */
void machine_close(void);

bool machine_is_alive(int slot);

/* A dead process holds nothing. */
uint64_t machine_process_bytes(int card, int slot);
uint64_t machine_used_bytes(int card);

bool machine_take_bytes(int card, uint64_t bytes);
void machine_return_bytes(int card, uint64_t bytes);

#endif

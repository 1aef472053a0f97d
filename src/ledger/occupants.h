/* A tenant's CUDA processes as an eviction sees them: what each holds, and whether that can move.
 */
#ifndef TRANCHE_LEDGER_OCCUPANTS_H
#define TRANCHE_LEDGER_OCCUPANTS_H

#include "ledger/presence.h"

/* Memory that the driver cannot move to the host. The values are stored in records. */
enum immovable {
    IMMOVABLE_MANAGED = 0,
    IMMOVABLE_EXPORTED = 1,
    IMMOVABLE_IMPORTED = 2,
    IMMOVABLE_UNKNOWN = 3, /* kept for a later release */
    IMMOVABLE_COUNT
};

/* Changes how many of a kind this process has. It may be called from any thread at any time. */
void occupant_count(const struct presence *presence, enum immovable kind, int change);

struct occupant {
    int32_t pid;                               /* in the process's own PID namespace */
    int32_t beacon_pid;                        /* in ours, as its beacon says; or 0 */
    uint64_t used_bytes[LEDGER_MOST_GPUS];     /* by the GPU's index in the record */
    uint64_t reserved_bytes[LEDGER_MOST_GPUS]; /* by calls under way */
    uint32_t immovables[IMMOVABLE_COUNT];
};

struct occupants {
    struct gpu_uuid gpus[LEDGER_MOST_GPUS];
    size_t count;
    struct occupant each[LEDGER_MOST_SLOTS];
};

/* The live processes, those of the tenants nested in this one included. */
bool occupants_read(const struct ledger *ledger, struct occupants *occupants, struct error *error);

#endif

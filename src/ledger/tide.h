/* The most of each kind of memory that a tenant was seen to hold, by one who watches its record.
 * A record keeps only the peak of the total, and a process's use goes when the process does. */
#ifndef TRANCHE_LEDGER_TIDE_H
#define TRANCHE_LEDGER_TIDE_H

#include "ledger/ledger.h"

struct tide_mark {
    struct gpu_uuid uuid;
    uint64_t kind_bytes[MEMORY_KIND_COUNT];
    uint64_t pool_in_use_bytes;
};

/* Zero it first. */
struct tide {
    size_t count;
    struct tide_mark marks[LEDGER_MOST_GPUS];
};

/* Raises the marks to what the tenant holds now, and to what any ended process held last. */
void tide_sample(struct tide *tide, const struct ledger *ledger);

/* NULL if the GPU was never seen. */
const struct tide_mark *tide_find(const struct tide *tide, const struct gpu_uuid *uuid);

#endif

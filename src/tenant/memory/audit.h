/* Holding the book against NVML's figure, for memory that no measured call took. The caller holds
 * no lock. */
#ifndef TRANCHE_TENANT_MEMORY_AUDIT_H
#define TRANCHE_TENANT_MEMORY_AUDIT_H

#include "tenant/memory/tally.h"

enum audit {
    AUDIT_IF_DUE,
    AUDIT_IF_IN_DOUBT, /* or due */
    AUDIT_NOW,
    AUDIT_IF_CHEAP /* only if NVML is open; it makes no call that needs a context */
};

void audit(struct device *device, enum audit when);

/* Whether NVML shows that the driver has let go of all the deferred memory. */
bool audit_shows_deferred_gone(struct device *device);

struct finding {
    uint64_t bytes; /* 0 when it could not be found */
    bool exact;
};

/* Charges a new context by NVML's figure for this process. */
struct finding audit_new_context(struct place place, struct gauge *gauge, uint64_t expected_bytes,
                                 uint64_t reserved_bytes);

/* All that the card holds beyond the book; 0 if it will not say. */
uint64_t audit_unexplained_bytes(struct place place, uint64_t reserved_bytes);

/* Charges it a size that was found in another way, which is exact if we are alone on the card. */
struct finding audit_assume(struct place place, uint64_t bytes, uint64_t reserved_bytes);

#endif

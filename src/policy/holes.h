/* Where a pool can put an allocation without taking more memory. A pool is a range of addresses,
 * backed in aligned chunks. */
#ifndef TRANCHE_POLICY_HOLES_H
#define TRANCHE_POLICY_HOLES_H

#include "base/units.h"

#include <stdbool.h>
#include <stddef.h>

#define CHUNK_BYTES (32 * MIB_BYTES)

enum {
    MOST_HOLES = 8,
    HOLE_FOR_ANY_STREAM = 0
};

struct span {
    uint64_t start, end;
};

/* Some ranges that are known to be free and backed. A zeroed struct has none. */
struct holes {
    int count;
    struct hole {
        struct span span;
        uint64_t stream; /* the only one that can use it until its free has finished */
    } items[MOST_HOLES];
};

/* When the list is full, the smallest goes. */
void holes_add(struct holes *holes, struct hole hole);
bool holes_fit(const struct holes *holes, uint64_t bytes, uint64_t stream);

/* Notes where an allocation went, and returns whether that was within one of the holes. */
bool holes_fill(struct holes *holes, struct span taken);

/* The chunks that spans touch, in bytes. They are sorted by start, and may overlap. */
uint64_t spans_backed_bytes(const struct span *spans, size_t count);

/* Makes one of sorted spans that overlap or touch, and returns how many are left. */
size_t spans_join(struct span *spans, size_t count);

/* For sorted live allocations whose neighbours' frees have all finished: what one more adds to
 * spans_backed_bytes. The driver puts it at the start of the smallest gap that holds it, backed or
 * not; `base` is the pool's first address. Replaces `holes` with the largest that are sure to cost
 * nothing under that rule. */
uint64_t holes_survey(struct holes *holes, uint64_t base, const struct span *live, size_t count,
                      uint64_t bytes);

#endif

#include "policy/timeline.h"

#include "base/units.h"

#define FILL_MASK UINT32_C(0xffff)

/* The margin keeps a caller whose clock reading is a little old out of bins already reused. */
#define REMEMBERED_NS ((int64_t)TIMELINE_BIN_NS * (TIMELINE_BINS - (TIMELINE_BINS / 16)))

static int64_t fill_bin(struct timeline *timeline, int64_t number, int64_t wanted_ns)
{
    _Atomic uint32_t *bin = &timeline->bins[number % TIMELINE_BINS];
    uint32_t lap = (uint32_t)(number / TIMELINE_BINS) << 16;
    uint32_t seen = atomic_load_explicit(bin, memory_order_relaxed);
    for (;;) {
        int64_t fill_ns = (seen & ~FILL_MASK) == lap ? seen & FILL_MASK : 0;
        int64_t added_ns = min_i64(wanted_ns, TIMELINE_BIN_NS - fill_ns);
        if (added_ns <= 0)
            return 0;
        if (atomic_compare_exchange_weak(bin, &seen, lap | (uint32_t)(fill_ns + added_ns)))
            return added_ns;
    }
}

int64_t timeline_add(struct timeline *timeline, struct interval work, int64_t now_ns)
{
    int64_t span_ns = work.to_ns - work.from_ns;
    int64_t busy_ns = min_i64(work.busy_ns, span_ns);
    if (busy_ns <= 0 || work.from_ns < 0)
        return 0;

    double density = (double)busy_ns / (double)span_ns;
    int64_t at_ns = clamp_i64(now_ns - REMEMBERED_NS, work.from_ns, work.to_ns);
    int64_t placed_ns = 0;
    int64_t billed_ns = 0;
    for (int64_t number = -1; placed_ns < busy_ns;) {
        int64_t due_ns =
            at_ns == work.to_ns ? busy_ns : (int64_t)(density * (double)(at_ns - work.from_ns));
        int64_t part_ns = due_ns - placed_ns;
        billed_ns += number < 0 ? part_ns : fill_bin(timeline, number, part_ns);
        placed_ns = due_ns;
        number = at_ns / TIMELINE_BIN_NS;
        at_ns = min_i64((number + 1) * TIMELINE_BIN_NS, work.to_ns);
    }
    return billed_ns;
}

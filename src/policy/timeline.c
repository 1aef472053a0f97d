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

/* Offers each bin of the interval its even part of the work; returns how much they took. */
static int64_t spread(struct timeline *timeline, struct interval work)
{
    double density = (double)work.busy_ns / (double)(work.to_ns - work.from_ns);
    int64_t offered_ns = 0;
    int64_t taken_ns = 0;
    for (int64_t number = work.from_ns / TIMELINE_BIN_NS; offered_ns < work.busy_ns; number++) {
        int64_t edge_ns = (number + 1) * TIMELINE_BIN_NS;
        int64_t due_ns = edge_ns >= work.to_ns
                             ? work.busy_ns
                             : (int64_t)(density * (double)(edge_ns - work.from_ns));
        taken_ns += fill_bin(timeline, number, due_ns - offered_ns);
        offered_ns = due_ns;
    }
    return taken_ns;
}

/* Work that left gaps in its interval need not have run where the bins are full, so what they
 * turned away goes to any room in the bins that lie wholly inside it. */
static int64_t spill(struct timeline *timeline, struct interval work, int64_t left_ns)
{
    int64_t taken_ns = 0;
    for (int64_t number = (work.from_ns / TIMELINE_BIN_NS) + 1;
         taken_ns < left_ns && number < work.to_ns / TIMELINE_BIN_NS; number++)
        taken_ns += fill_bin(timeline, number, left_ns - taken_ns);
    return taken_ns;
}

int64_t timeline_add(struct timeline *timeline, struct interval work, int64_t now_ns)
{
    int64_t span_ns = work.to_ns - work.from_ns;
    work.busy_ns = min_i64(work.busy_ns, span_ns);
    if (work.busy_ns <= 0 || work.from_ns < 0)
        return 0;

    int64_t horizon_ns = now_ns - REMEMBERED_NS;
    if (work.to_ns <= horizon_ns)
        return work.busy_ns;
    int64_t old_ns = 0;
    if (work.from_ns < horizon_ns) {
        old_ns =
            (int64_t)((double)work.busy_ns * (double)(horizon_ns - work.from_ns) / (double)span_ns);
        work.from_ns = horizon_ns;
        work.busy_ns -= old_ns;
    }
    int64_t taken_ns = spread(timeline, work);
    return old_ns + taken_ns + spill(timeline, work, work.busy_ns - taken_ns);
}

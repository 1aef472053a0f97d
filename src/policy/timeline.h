/* Counting overlapping work once.
 *
 * Recent time is cut into bins. Work is spread evenly over the bins of the interval in which it
 * ran, a bin holds no more than its own width, and only what fits is billed. Streams and processes
 * that ran side by side therefore share one bill, and those that took turns add up. */
#ifndef TRANCHE_POLICY_TIMELINE_H
#define TRANCHE_POLICY_TIMELINE_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    TIMELINE_BIN_NS = 1 << 15,
    TIMELINE_BINS = 1 << 12
};

/* A ring. Each bin holds the lap that it belongs to in its high half, and its fill in the low. */
struct timeline {
    _Atomic uint32_t bins[TIMELINE_BINS];
};

/* `busy_ns` of GPU time, somewhere between two moments that are not negative. */
struct interval {
    int64_t from_ns;
    int64_t to_ns;
    int64_t busy_ns;
};

/* Enters the work, and returns how much of it was not already covered. What is older than the ring
 * counts in full. Any number of processes may call this at once. */
int64_t timeline_add(struct timeline *timeline, struct interval work, int64_t now_ns);

#endif

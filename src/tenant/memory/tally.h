/* Readings of the card and of NVML, set against the book. Other threads take and free memory while
 * a figure is read, so what follows from one is a range. */
#ifndef TRANCHE_TENANT_MEMORY_TALLY_H
#define TRANCHE_TENANT_MEMORY_TALLY_H

#include "tenant/memory/home.h"

/* Opening NVML takes milliseconds. So while the rest of the card holds too little for a context,
 * changes that add up to no more than TRUSTED_BYTES are taken from the card's figure alone. */
#define TRUSTED_BYTES (6 * MIB_BYTES)
#define ALONE_BYTES (48 * MIB_BYTES)

/* More than any card has, and small enough to add. */
#define ANY_BYTES (UINT64_C(1) << 60)

struct range {
    int64_t low, high;
    /* In a rare race it is up to this much higher. That is cause not to believe a fall, and no
     * cause to overlook growth. */
    int64_t slack;
};

/* Under session.lock. */
struct tally {
    int open;                     /* measured calls under way */
    atomic_bool stack_turn_taken; /* by a call that may deepen a stack; no lock */
    struct range others; /* what the rest of the card used when they began, or one last ended */
    bool has_others;
    int64_t ended_ns;
    struct range audited_others; /* and when the book was last known to be right */
    uint64_t trusted_bytes;      /* since then */
    bool in_doubt;               /* a reading since then was a range, and we kept our guess */
    int64_t audited_ns;
    uint64_t loaded_bytes; /* what measured calls have taken, stacks aside, and none has returned */
    int64_t restless_until_ns; /* a neighbour was seen to be allocating */
};

struct tally *tally_of(const struct device *device);

static inline int64_t as_signed(uint64_t bytes)
{
    return (int64_t)min_u64(bytes, ANY_BYTES);
}

static inline uint64_t distance(int64_t a, int64_t b)
{
    return (uint64_t)max_i64(a - b, b - a);
}

static inline struct range range_minus(struct range a, struct range b)
{
    return (struct range){a.low - b.high, a.high - b.low, a.slack};
}

static inline bool range_is_exact(struct range range)
{
    return range.low == range.high && range.slack == 0;
}

/* The size in the range that is nearest to this one. */
static inline int64_t range_nearest(struct range range, int64_t bytes)
{
    return max_i64(clamp_i64(bytes, range.low, range.high + range.slack), 0);
}

/* The caller of these two holds no lock, and holds session.lock when they return, whatever the
 * result. `own_bytes` is its own reservation, which is for measured memory. */

/* What the card holds beside our known memory. */
bool tally_lock_with_card(struct place place, uint64_t own_bytes, struct range *unknown);

/* What NVML says that our measured memory is. `gauge` may be NULL. */
struct gauge;
bool tally_lock_with_witness(struct device *device, struct gauge *gauge, uint64_t own_bytes,
                             struct range *measured);

/* The rest need session.lock. */

static inline int64_t tally_measured_bytes(const struct device *device)
{
    return as_signed(book_of(device)->measured_bytes);
}

/* What the rest of the card holds, if the book is right. */
struct range tally_others(const struct device *device, struct range unknown);

/* Sets the measured memory, puts the change down to the context, and returns the change. */
int64_t tally_settle(struct place place, int64_t bytes);

#endif

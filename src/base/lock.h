/* A lock between threads, for sections so short that a mutex would cost more than they do. Taking
 * it is one atomic instruction, and releasing it none. A zeroed one is free. It keeps errno, and is
 * no cancellation point. */
#ifndef TRANCHE_BASE_LOCK_H
#define TRANCHE_BASE_LOCK_H

#include "base/inline.h"

#include <stdatomic.h>

struct lock {
    atomic_uint held;
    atomic_uint wanted; /* someone may be asleep on this word; it has no part in the exclusion */
};

RARE void lock_take_slowly(struct lock *lock);
RARE void lock_wake(struct lock *lock);

static inline void lock_take(struct lock *lock)
{
    if (atomic_exchange_explicit(&lock->held, 1, memory_order_acquire))
        lock_take_slowly(lock);
}

static inline void lock_release(struct lock *lock)
{
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&lock->wanted, memory_order_relaxed))
        lock_wake(lock);
}

#endif

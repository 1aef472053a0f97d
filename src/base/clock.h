#ifndef TRANCHE_BASE_CLOCK_H
#define TRANCHE_BASE_CLOCK_H

#include "base/units.h"

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

/* Our time namespace's offset with the lowest bit set, or 0 until it has been read. */
extern _Atomic int64_t clock_offset_word;
int64_t clock_read_offset_word(void);

/* The child of a fork may be in another time namespace than the parent that read the offset. */
void clock_forget_offset(void);

/* Monotonic, and the same for every process on the machine, in any time namespace. Only the first
 * use makes system calls. */
static inline int64_t clock_now_ns(void)
{
    int64_t word = atomic_load_explicit(&clock_offset_word, memory_order_relaxed);
    int64_t offset_ns = (word ? word : clock_read_offset_word()) - 1;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * SECOND_NS) + now.tv_nsec - offset_ns;
}

/* Sleeps for at most this long; a signal may cut it short. Not a cancellation point. */
void clock_sleep_ns(int64_t duration_ns);

/* Returns on time, by spinning for the last 0.1 ms. For short waits only. */
void clock_wait_until(int64_t when_ns);

#endif

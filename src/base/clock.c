#include "base/clock.h"

#include "base/futex.h"
#include "base/namespace.h"

/* The kernel's timer slack alone is 50 µs. */
#define OVERSLEEP_NS (100 * MICROSECOND_NS)

_Atomic int64_t clock_offset_word;

/* Threads that race here must agree, or the clock could go back. */
int64_t clock_read_offset_word(void)
{
    int64_t known = 0;
    int64_t word = namespace_clock_offset_ns() | 1;
    return atomic_compare_exchange_strong(&clock_offset_word, &known, word) ? word : known;
}

void clock_forget_offset(void)
{
    atomic_store(&clock_offset_word, 0);
}

void clock_sleep_ns(int64_t duration_ns)
{
    atomic_uint never_woken = 0;
    if (duration_ns > 0)
        futex_wait(&never_woken, 0, duration_ns);
}

void clock_wait_until(int64_t when_ns)
{
    for (int64_t left_ns; (left_ns = when_ns - clock_now_ns()) > 0;)
        clock_sleep_ns(left_ns - OVERSLEEP_NS);
}

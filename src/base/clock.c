#include "base/clock.h"

#include "base/futex.h"

void clock_sleep_ns(int64_t duration_ns)
{
    atomic_uint never_woken = 0;
    if (duration_ns > 0)
        futex_wait(&never_woken, 0, duration_ns);
}

/* A launch call that is slow, as when it loads code or its thread loses the core. This needs the
 * simulator. */
#include "puppet.h"

#include "base/clock.h"
#include "cuda/observer.h"

#include <string.h>

static _Thread_local bool has_just_recorded;
static _Thread_local int64_t delay_ns;

static void observe(const char *symbol, bool returning)
{
    if (returning) {
        has_just_recorded = strcmp(symbol, "cuEventRecord") == 0;
    } else if (delay_ns > 0 && has_just_recorded && strcmp(symbol, "cuLaunchKernel") == 0) {
        clock_sleep_ns(delay_ns);
        delay_ns = 0;
    }
}

/* MILLISECONDS: the next launch that follows an event reaches the driver this late. */
static void hold_up_a_timed_launch(void)
{
    delay_ns = next_number() * MILLISECOND_NS;
    ((void (*)(observer_fn *))driver_symbol("simObserveCalls"))(observe);
}

const Command holdup_commands[] = {{"hold_up_a_timed_launch", hold_up_a_timed_launch}, {0}};

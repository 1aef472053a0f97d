/* Repeating timers of an event loop. */
#ifndef TRANCHE_CLUSTER_TIMER_H
#define TRANCHE_CLUSTER_TIMER_H

#include "base/units.h"

#include <event2/event.h>

/* NULL when memory runs out. */
static inline struct event *timer_every(struct event_base *base, int64_t period_ns,
                                        event_callback_fn tick, void *data)
{
    struct timeval period = {period_ns / SECOND_NS, period_ns % SECOND_NS / MICROSECOND_NS};
    struct event *timer = event_new(base, -1, EV_PERSIST, tick, data);
    if (!timer || event_add(timer, &period) == 0)
        return timer;
    event_free(timer);
    return NULL;
}

/* Takes NULL too. */
static inline void timer_free(struct event *timer)
{
    if (timer)
        event_free(timer);
}

#endif

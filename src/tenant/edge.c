#include "tenant/edge.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/mark.h"

#define AWAIT_NAP_NS (20 * MICROSECOND_NS)

/* An event on a blocking stream waits for the legacy stream, and the other way round. The program
 * did not ask for that order, and work over there may be waiting for this very thread. */
static bool would_wait_for_others(const struct lane *lane)
{
    if (!lane->blocking)
        return false;
    if (atomic_load(&stalls_ns) != lane->marked_stalls_ns)
        return true;
    for (const struct lane *other = lanes; other; other = other->next) {
        if (other->stream != lane->stream && lanes_interlock(lane, other) &&
            lane_issued_ns(other) > other->finished_ns)
            return true;
    }
    return false;
}

static bool needs_edge(const struct lane *lane)
{
    return lane_is_running(lane) && lane_is_open(lane);
}

/* An event waits while the driver's queue is full, so it is recorded without the lock. */
static bool pin(struct lane *lane)
{
    pthread_mutex_lock(&meter_lock);
    bool pinned = needs_edge(lane) && lane_is_usable(lane) && lane_serves(lane, lane->stream) &&
                  !would_wait_for_others(lane);
    atomic_store(&lane->pinned, pinned);
    pthread_mutex_unlock(&meter_lock);
    return pinned;
}

void edges_close_thread(void)
{
    const struct thread *thread = this_thread;
    for (int i = 0; i < thread->count; i++) {
        struct lane *lane = thread->lanes[i];
        if (needs_edge(lane) && pin(lane)) {
            if (!capture_involves(lane->stream))
                mark_add(lane, MARK_EDGE);
            atomic_store(&lane->pinned, false);
        }
    }
}

static bool any_pinned(CUstream stream)
{
    const struct lane *lane = lanes;
    while (lane && !(atomic_load(&lane->pinned) && (!stream || lane->stream == stream)))
        lane = lane->next;
    return lane != NULL;
}

void edges_await(CUstream stream)
{
    while (any_pinned(stream) || (!stream && probes_are_in_call())) {
        pthread_mutex_unlock(&meter_lock);
        clock_sleep_ns(AWAIT_NAP_NS);
        pthread_mutex_lock(&meter_lock);
    }
}

#include "tenant/spare_events.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/lane.h"

/* Another thread may begin its copies at once, and each call would then wait for one. */
#define SLOW_CALL_NS (300 * MICROSECOND_NS)
#define MOST_SLOW_CALLS 4

static CUevent make_event(void)
{
    CUevent event = NULL;
    return driver.cuEventCreate(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS ? event : NULL;
}

void spare_events_make(CUcontext handle, struct device *device)
{
    CUevent events[CONTEXT_SPARE_EVENTS];
    int count = 0;
    struct visit visit;
    if (!visit_begin(&visit, handle))
        return;
    for (int slow = 0; count < CONTEXT_SPARE_EVENTS && slow < MOST_SLOW_CALLS; count++) {
        int64_t began_ns = clock_now_ns();
        events[count] = make_event();
        if (!events[count])
            break;
        slow += clock_now_ns() - began_ns > SLOW_CALL_NS;
    }
    visit_end(&visit);

    pthread_mutex_lock(&meter_lock);
    struct context *context = context_get(handle, device);
    if (context) {
        memcpy(context->spare_events, events, (size_t)count * sizeof(CUevent));
        atomic_store(&context->spare_event_count, count);
    }
    pthread_mutex_unlock(&meter_lock);
}

CUevent spare_events_take(struct context *context)
{
    int count = atomic_load(&context->spare_event_count);
    while (count > 0) {
        if (atomic_compare_exchange_weak(&context->spare_event_count, &count, count - 1))
            return context->spare_events[count - 1];
    }
    struct visit visit;
    if (!visit_begin(&visit, context->handle))
        return NULL;
    CUevent event = make_event();
    visit_end(&visit);
    return event;
}

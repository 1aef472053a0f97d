#include "tenant/spare_events.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/lane.h"

/* Another thread may begin its copies at once. */
#define PATIENCE_NS (5 * MILLISECOND_NS)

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
    /* The first is slow in any case, as the driver makes room for many. */
    int64_t until_ns = INT64_MAX;
    while (count < CONTEXT_SPARE_EVENTS && clock_now_ns() < until_ns &&
           (events[count] = make_event())) {
        if (count++ == 0)
            until_ns = clock_now_ns() + PATIENCE_NS;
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

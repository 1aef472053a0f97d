/* Events for the meter, made with their context. Making one later waits for any thread's copy from
 * pageable memory, which would hold up the launch that needs it. */
#ifndef TRANCHE_TENANT_SPARE_EVENTS_H
#define TRANCHE_TENANT_SPARE_EVENTS_H

#include "tenant/context.h"

/* For a context that has just been made. The caller holds no lock. */
void spare_events_make(CUcontext handle, struct device *device);

/* A spare one, or else a new one; NULL if the driver refuses. It needs no lock. */
CUevent spare_events_take(struct context *context);

#endif

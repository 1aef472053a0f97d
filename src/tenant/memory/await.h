/* Waiting for queued frees, so that their memory can be used or refunded. The caller holds no lock.
 */
#ifndef TRANCHE_TENANT_MEMORY_AWAIT_H
#define TRANCHE_TENANT_MEMORY_AWAIT_H

#include "tenant/device.h"

/* Waits, for a bounded time, until the device's queued frees have finished and the driver knows it.
 * False if some may not have. */
bool await_frees(struct device *device);

/* Refunds deferred memory whose streams turn out to be idle. `thoroughly` also spends up to a few
 * milliseconds on streams that are out of reach. */
void await_idle_streams(bool thoroughly);

/* Returns when no thread here still uses a stream or context on the strength of an earlier look at
 * the pending frees, at captures_open, or at the contexts that are ending. */
void await_yield(void);

#endif

/* The streams that have frees queued. Until a stream reaches a free, no other stream can reuse the
 * memory, and the driver gives it back only at a later synchronise. */
#ifndef TRANCHE_TENANT_MEMORY_PENDING_H
#define TRANCHE_TENANT_MEMORY_PENDING_H

#include "tenant/memory/book.h"

struct stream_id {
    CUstream stream;
    uint64_t key; /* tells apart the default streams of different contexts and threads */
};

/* For a stream other than NULL, as the calling thread means it. */
struct stream_id stream_id_of(CUstream stream);

/* Counts frees, so that a synchronise covers only those that came before it. */
extern _Atomic uint64_t pending_serial;
extern atomic_int pending_count;

/* These need session.lock. */

/* Notes a free that the driver has queued. The charge is refunded once that has finished. */
void pending_add(struct stream_id id, struct charge deferred);

/* pending_add with no charge, if the stream is listed already. */
bool pending_renew(const struct device *device, struct stream_id id);

/* Refunds the charge once the frees that are queued with this key have finished, or at once. */
void pending_defer(uint64_t key, struct charge deferred);

/* The frees up to `serial` have finished: in one stream, or with key 0 in a whole context. */
void pending_finished(CUcontext context, uint64_t key, uint64_t serial);

/* These need no lock to be held. */

/* Waits, for a bounded time, until the device's queued frees have finished and the driver knows it.
 * False if some may not have. */
bool pending_await(struct device *device);

/* Before a call that may destroy the stream, or with NULL any stream: pending_await leaves them
 * alone until they queue another free. */
void pending_leave(CUstream stream);

/* Returns when no pending_await that missed a rise of captures_open can still record an event. */
void pending_yield_to_capture(void);

#endif

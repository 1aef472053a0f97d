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
extern _Atomic uint64_t pending_deferring; /* the bytes, on all devices */

/* Frees that the driver may have and we have yet to note: the first count less the second. */
extern _Atomic uint64_t pending_calls_begun;
extern uint64_t pending_calls_ended; /* under session.lock */

/* These need session.lock. */

/* Notes a free that the driver has queued, and returns its stream's entry. */
struct pending *pending_note(struct device *device, struct stream_id id);

/* Refunds the charge once the entry's frees have finished. */
void pending_defer_behind(struct pending *entry, struct charge deferred);

/* Refunds the charge once every free that is queued on its device has finished. */
void pending_defer(struct charge deferred);

/* The frees up to `serial` have finished: in one stream, or with key 0 in a whole context. */
void pending_finished(CUcontext context, uint64_t key, uint64_t serial);

/* The stream's frees up to `serial` have finished, but their memory has not gone. */
void pending_kept(const struct device *device, uint64_t key, uint64_t serial);

/* One stream's queued frees or, with no stream, some of a context's. */
struct pending {
    struct stream_id id;
    CUcontext context;
    struct device *device;
    uint64_t first_serial, last_serial;
    uint64_t kept_serial; /* see pending_kept */
    uint64_t deferred_bytes[MEMORY_KIND_COUNT];
    /* These wait for every free up to shared_serial, and pass to another stream that has one. */
    uint64_t shared_bytes[MEMORY_KIND_COUNT];
    uint64_t shared_serial;
};

/* The one whose last free is the earliest after `after_serial`, or NULL. */
const struct pending *pending_next(uint64_t after_serial);

/* Before the stream is destroyed. Its frees become its context's. */
void pending_leave(CUstream stream);

#endif

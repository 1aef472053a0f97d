#ifndef TRANCHE_SIM_CUDA_STREAM_H
#define TRANCHE_SIM_CUDA_STREAM_H

#include "cuda/context.h"
#include "engine/engine.h"

struct stream {
    struct object object;
    struct stream *next; /* in its context */
    struct queue *queue;
    unsigned flags;
    int priority;
    uint64_t thread; /* whose per-thread stream it is, or 0 */
    bool destroyed;  /* by the program, while it still had work */
    struct capture *capture;
    size_t lane; /* in that capture */
};

/* Unique for the life of the process. */
uint64_t thread_id(void);

struct stream *stream_new(struct context *context, unsigned flags);
CUresult stream_find(CUstream handle, struct stream **stream);

/* Also applies the capture rules, and waits until the launch queue has room. */
CUresult stream_find_for_work(CUstream handle, struct stream **stream);

/* Brings the model up to now, and queues the waits that the legacy stream implies. */
void stream_prepare(struct stream *stream);

/* Queues or captures one operation. */
CUresult stream_submit(struct stream *stream, struct op op);

CUresult stream_create(CUstream *handle, unsigned flags, int priority);
CUresult stream_destroy(CUstream handle);
CUresult stream_priority_range(int *least, int *greatest);
CUresult stream_context(const struct stream *stream, CUcontext *context, CUgreenCtx *green);
CUresult stream_query(struct stream *stream);
CUresult stream_synchronize(struct stream *stream);
CUresult stream_call_host(struct stream *stream, struct callback callback, unsigned flags);

#endif

#ifndef TRANCHE_SIM_CUDA_STREAM_H
#define TRANCHE_SIM_CUDA_STREAM_H

#include "cuda/context.h"
#include "cuda/order.h"

struct stream {
    struct object object;
    struct stream *next;  /* in its owner, which is its home's base */
    struct context *home; /* that it was made in */
    struct queue *queue;
    struct order order;
    unsigned flags;
    int priority;
    uint64_t thread; /* whose per-thread stream it is, or 0 */
    long tid;        /* the kernel's number for that thread */
    bool created;    /* by the program */
    bool destroyed;  /* by the program, while it still had work */
    struct capture *capture;
    size_t lane; /* in that capture */
};

/* Unique for the life of the process. */
uint64_t thread_id(void);

struct stream *stream_new(struct context *context, unsigned flags);

/* A primary context includes the streams of its green ones. */
bool stream_is_in(const struct stream *stream, const struct context *context);

/* Whether the legacy stream's rule holds between them. It does for no stream of a green context. */
bool stream_is_ordered_with(const struct stream *stream, const struct stream *other);

CUresult stream_find(CUstream handle, struct stream **stream);

/* Also applies the capture rules, and waits until the launch queue has room. */
CUresult stream_find_for_work(CUstream handle, struct stream **stream);

/* Brings the model up to now, and queues the waits that the legacy stream implies. */
void stream_prepare(struct stream *stream);

/* Of stream_prepare, only what tells the stream which frees it comes after. */
void stream_follow_legacy(struct stream *stream);

/* A new reference to the end of all that work queued now would wait for, or NULL. */
struct mark *stream_mark(struct stream *stream);

/* Queues one operation, or captures it as a node of this type. */
CUresult stream_submit(struct stream *stream, CUgraphNodeType type, struct op op);

CUresult stream_create(CUstream *handle, CUcontext home, unsigned flags, int priority);
void stream_abandon(struct stream *stream);
CUresult stream_destroy(CUstream handle);
CUresult stream_priority_range(int *least, int *greatest);
CUresult stream_home(const struct stream *stream, CUcontext *context);
CUresult stream_contexts(const struct stream *stream, CUcontext *context, CUgreenCtx *green);
CUresult stream_query(struct stream *stream);
CUresult stream_synchronize(struct stream *stream);
CUresult stream_call_host(struct stream *stream, struct callback callback, unsigned flags);

#endif

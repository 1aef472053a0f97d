#include "cuda/stream.h"

#include "base/units.h"
#include "cuda/graph/capture.h"
#include "cuda/memory/pool.h"
#include "engine/waiting.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STREAM_BYTES (UINT64_C(562) << 10)

enum {
    QUEUE_ENTRIES = 1024,
    GREATEST_PRIORITY = -5
};

uint64_t thread_id(void)
{
    static uint64_t last_id;
    static _Thread_local uint64_t id;
    if (!id)
        id = ++last_id;
    return id;
}

static void destroy_stream(void *object)
{
    struct stream *stream = object;
    struct context *context = stream->object.owner;
    capture_lose_stream(stream);
    if (stream->created)
        footprint_return(&context->footprint, STORE_STREAMS, STREAM_BYTES);
    order_merge(&context->order, &stream->order);
    order_clear(&stream->order);
    struct stream **link = &context->streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    if (stream == stream->home->legacy)
        stream->home->legacy = NULL;
    queue_abandon(stream->queue);
}

struct stream *stream_new(struct context *context, unsigned flags)
{
    struct context *base = context->base;
    struct stream *stream = object_new(HANDLE_STREAM, sizeof *stream, base, destroy_stream);
    stream->home = context;
    stream->queue = queue_new(context->card);
    stream->flags = flags;
    stream->next = base->streams;
    base->streams = stream;
    return stream;
}

bool stream_is_in(const struct stream *stream, const struct context *context)
{
    return stream->home == context || stream->object.owner == context;
}

/* A thread's stream ends with it. */
static void abandon_orphans(const struct context *context)
{
    struct stream *orphan = NULL;
    for (struct stream *stream = context->streams; stream; stream = stream->next) {
        if (stream->tid && !stream->capture && syscall(SYS_tgkill, getpid(), stream->tid, 0) != 0) {
            stream->destroyed = true;
            orphan = stream;
        }
    }
    if (orphan)
        stream_abandon(orphan);
}

static struct stream *per_thread_stream(struct context *context)
{
    struct stream *stream = context->streams;
    while (stream && stream->thread != thread_id())
        stream = stream->next;
    if (!stream) {
        int saved_errno = errno;
        abandon_orphans(context);
        errno = saved_errno;
        stream = stream_new(context, CU_STREAM_DEFAULT);
        stream->thread = thread_id();
        stream->tid = syscall(SYS_gettid);
    }
    return stream;
}

static bool is_default(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

CUresult stream_find(CUstream handle, struct stream **stream)
{
    if (is_default(handle)) {
        struct context *context = NULL;
        TRY(context_find_exact(NULL, &context));
        bool own = handle ? handle == CU_STREAM_PER_THREAD : this_call->stream0 == PER_THREAD;
        if (own && context->green)
            return CUDA_ERROR_INVALID_HANDLE;
        *stream = own ? per_thread_stream(context) : context->legacy;
        return CUDA_SUCCESS;
    }
    *stream = object_peek(HANDLE_STREAM, handle);
    if (*stream && !(*stream)->destroyed)
        return (*stream)->object.owner->fault;
    note_misuse("a destroyed stream");
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult stream_find_for_work(CUstream handle, struct stream **stream)
{
    for (bool updated = false;; updated = true) {
        TRY(stream_find(handle, stream));
        TRY(capture_allow_work(*stream));
        if ((*stream)->capture || (*stream)->queue->entries < QUEUE_ENTRIES)
            return CUDA_SUCCESS;
        if (updated)
            wait_for_change();
        else
            engine_advance();
    }
}

bool stream_is_ordered_with(const struct stream *stream, const struct stream *other)
{
    const struct stream *legacy = stream->object.owner->legacy;
    return other != stream && !stream->home->green && !other->home->green &&
           (stream == legacy || other == legacy) &&
           !((stream->flags | other->flags) & CU_STREAM_NON_BLOCKING);
}

static void wait_behind(const struct stream *stream, const struct stream *other)
{
    if (!other->queue->head || !stream_is_ordered_with(stream, other))
        return;
    struct op wait = {.kind = OP_INSTANT, .awaited = queue_mark(other->queue)};
    engine_push(stream->queue, &wait);
    mark_drop(wait.awaited);
}

void stream_follow_legacy(struct stream *stream)
{
    const struct context *context = stream->object.owner;
    if (stream != stream->home->legacy) {
        if (stream_is_ordered_with(stream, stream->home->legacy))
            order_merge(&stream->order, &stream->home->legacy->order);
        return;
    }
    for (const struct stream *other = context->streams; other; other = other->next) {
        if (other->order.count && stream_is_ordered_with(stream, other))
            order_merge(&stream->order, &other->order);
    }
}

void stream_prepare(struct stream *stream)
{
    const struct context *context = stream->object.owner;
    stream_follow_legacy(stream);
    engine_advance();
    if (stream != stream->home->legacy) {
        wait_behind(stream, stream->home->legacy);
        return;
    }
    for (const struct stream *other = context->streams; other; other = other->next)
        wait_behind(stream, other);
}

struct mark *stream_mark(struct stream *stream)
{
    stream_prepare(stream);
    publish_and_wake();
    return queue_mark(stream->queue);
}

CUresult stream_submit(struct stream *stream, CUgraphNodeType type, struct op op)
{
    if (stream->capture) {
        capture_add(stream, (struct step){.type = type, .op = op});
        return CUDA_SUCCESS;
    }
    op.takes_entry = true;
    stream_prepare(stream);
    engine_push(stream->queue, &op);
    publish_and_wake();
    return CUDA_SUCCESS;
}

CUresult stream_create(CUstream *handle, CUcontext home, unsigned flags, int priority)
{
    if (!handle || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    struct context *context = NULL;
    TRY(context_find_exact(home, &context));
    TRY(footprint_take(&context->base->footprint, STORE_STREAMS, STREAM_BYTES));
    struct stream *stream = stream_new(context, flags);
    stream->created = true;
    stream->priority = (int)clamp_i64(priority, GREATEST_PRIORITY, 0);
    *handle = stream->object.handle;
    return CUDA_SUCCESS;
}

/* A destroyed stream stays in its context until its work is done, because syncs wait for it. */
void stream_abandon(struct stream *stream)
{
    stream->destroyed = true;
    struct stream *next = NULL;
    for (stream = stream->object.owner->streams; stream; stream = next) {
        next = stream->next;
        if (stream->destroyed && !stream->queue->head)
            object_delete(stream);
    }
}

CUresult stream_destroy(CUstream handle)
{
    struct stream *stream = NULL;
    if (is_default(handle))
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(stream_find(handle, &stream));
    capture_lose_stream(stream);
    stream_abandon(stream);
    return CUDA_SUCCESS;
}

CUresult stream_priority_range(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult stream_home(const struct stream *stream, CUcontext *context)
{
    if (stream->capture && stream->capture->spoilt)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return ANSWER(context, stream->home->object.handle);
}

CUresult stream_contexts(const struct stream *stream, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = stream->home->green;
    return ANSWER(context, stream->object.owner->object.handle);
}

CUresult stream_query(struct stream *stream)
{
    TRY(capture_allow_wait(stream));
    advance_and_wake();
    const struct context *context = stream->object.owner;
    bool busy = stream->queue->head;
    for (struct stream *other = context->streams; other; other = other->next)
        busy |= stream == stream->home->legacy && other->queue->head &&
                stream_is_ordered_with(stream, other);
    return busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult stream_synchronize(struct stream *stream)
{
    TRY(capture_allow_wait(stream));
    if (stream == stream->home->legacy) {
        stream_prepare(stream);
        publish_and_wake();
    }
    struct order covered = {0};
    order_merge(&covered, &stream->order);
    wait_for_mark(queue_mark(stream->queue));
    pool_synchronised(&covered);
    return CUDA_SUCCESS;
}

CUresult stream_call_host(struct stream *stream, struct callback callback, unsigned flags)
{
    if (flags || (!callback.plain && !callback.with_status))
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->capture && callback.with_status)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return stream_submit(stream, NODE_HOST,
                         (struct op){.kind = OP_CALLBACK, .watched = true, .callback = callback});
}

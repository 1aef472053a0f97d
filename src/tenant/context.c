#include "tenant/context.h"

#include "base/alloc.h"
#include "tenant/attributes/owed.h"
#include "tenant/edge.h"
#include "tenant/memory.h"
#include "tenant/settle.h"

#include <stdlib.h>

struct context *contexts;

static struct context *find(CUcontext handle)
{
    struct context *context = contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

struct context *context_get(CUcontext handle, struct device *device)
{
    struct context *context = find(handle);
    if (context)
        return context;
    context = alloc_zeroed(1, sizeof *context);
    if (context) {
        *context =
            (struct context){.handle = handle, .device = device, .next = contexts, .references = 1};
        contexts = context;
    }
    return context;
}

bool context_is_usable(CUcontext handle)
{
    const struct context *context = find(handle);
    return context && !context->ending;
}

/* The first mark of a context gives up its last event to be the base. Only a query may say "not
 * ready": compute-sanitizer reports that answer of any other call as the program's error. */
CUresult context_since_base_ns(const struct context *context, CUevent event, int64_t *ns)
{
    *ns = 0;
    CUresult result = driver.cuEventQuery(event);
    return result == CUDA_SUCCESS && context->base ? events_apart_ns(context->base, event, ns)
                                                   : result;
}

void context_release(struct context *context)
{
    if (--context->references == 0)
        free(context);
}

void context_watch(CUcontext handle, struct device *device)
{
    pthread_mutex_lock(&meter_lock);
    context_get(handle, device);
    pthread_mutex_unlock(&meter_lock);
}

/* What a call did to a context. One in doubt stays charged, and none of its handles is used again:
 * if it lives, its next launch finds it anew. */
enum fate {
    FATE_LIVES,
    FATE_IN_DOUBT,
    FATE_ENDED
};

static void bury(struct context *context, enum fate fate)
{
    if (context->dead || fate == FATE_LIVES)
        return;
    struct context **link = &contexts;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
    context->dead = true;
    lanes_retire(context, NULL);
    if (fate == FATE_ENDED)
        memory_end_context(context->handle);
    context_release(context);
}

void context_created(CUcontext handle, struct device *device)
{
    pthread_mutex_lock(&meter_lock);
    /* A handle can be reused before the call that destroyed it has come back to us. */
    struct context *old = find(handle);
    if (old)
        bury(old, FATE_ENDED);
    struct context *context = context_get(handle, device);
    if (context)
        context->standalone = true;
    pthread_mutex_unlock(&meter_lock);
}

/* The contexts that a driver call may be about to destroy. */
enum {
    MOST_ENDING = 256
};

struct ending {
    struct context *contexts[MOST_ENDING];
    int count;
    struct device *device;
    struct measure measure;
};

static CUcontext survivor_on(const struct device *device)
{
    const struct context *context = contexts;
    while (context && (context->device != device || context->ending))
        context = context->next;
    return context ? context->handle : NULL;
}

/* One context by its handle, or with NULL those that end with a device's primary context. Their
 * finished work is read now, while the events still exist. */
static void ending_begin(struct ending *ending, CUcontext handle, const struct device *device)
{
    owed_before_context_ends();
    ending->count = 0;
    pthread_mutex_lock(&meter_lock);
    edges_await(NULL);
    settle_locked(SETTLE_FINISHED);
    for (struct context *context = contexts; context && ending->count < MOST_ENDING;
         context = context->next) {
        if (handle ? context->handle == handle
                   : context->device == device && !context->standalone) {
            if (handle)
                probe_discard(context);
            context->ending++;
            context->references++;
            ending->contexts[ending->count++] = context;
        }
    }
    ending->device = ending->count ? ending->contexts[0]->device : NULL;
    CUcontext survivor = survivor_on(ending->device);
    pthread_mutex_unlock(&meter_lock);
    memory_before_ending(&ending->measure, survivor, ending->device);
}

static void ending_finish(struct ending *ending, enum fate fate)
{
    pthread_mutex_lock(&meter_lock);
    for (int i = 0; i < ending->count; i++) {
        bury(ending->contexts[i], fate);
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): ending_begin took a reference
        ending->contexts[i]->ending--;
        context_release(ending->contexts[i]);
    }
    settle_locked(SETTLE_FINISHED);
    pthread_mutex_unlock(&meter_lock);
    memory_after_ending(&ending->measure, ending->device, fate == FATE_ENDED);
}

CUresult context_destroy(cuCtxDestroy_v2_fn real, CUcontext handle)
{
    struct ending ending;
    ending_begin(&ending, handle, NULL);
    CUresult result = real(handle);
    ending_finish(&ending, result == CUDA_SUCCESS ? FATE_ENDED : FATE_LIVES);
    return result;
}

/* The context must be current, and is popped only if this was its last reference. */
CUresult context_detach(cuCtxDetach_fn real, CUcontext handle)
{
    struct ending ending;
    ending_begin(&ending, handle, NULL);
    CUresult result = real(handle);
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    ending_finish(&ending, result == CUDA_SUCCESS && current != handle ? FATE_ENDED : FATE_LIVES);
    return result;
}

/* It is worth asking twice: a context that is wrongly taken to live stays charged. */
static enum fate fate_of_primary(CUdevice ordinal)
{
    unsigned flags = 0;
    int active = 0;
    CUresult result = driver.cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
    if (driver_broke(result))
        result = driver.cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
    if (result != CUDA_SUCCESS)
        return FATE_IN_DOUBT;
    return active ? FATE_LIVES : FATE_ENDED;
}

bool context_primary_is_active(CUdevice ordinal)
{
    return fate_of_primary(ordinal) != FATE_ENDED;
}

/* A green context holds a reference to the primary one, which may be the last. */
CUresult context_destroy_green(cuGreenCtxDestroy_fn real, CUgreenCtx green)
{
    CUcontext handle = NULL;
    CUdevice ordinal = 0;
    if (!driver.cuCtxFromGreenCtx || driver.cuCtxFromGreenCtx(&handle, green) != CUDA_SUCCESS ||
        device_of_context(handle, &ordinal) != CUDA_SUCCESS)
        return real(green);

    struct ending own;
    struct ending primary;
    ending_begin(&own, handle, NULL);
    ending_begin(&primary, NULL, device_peek(ordinal));
    CUresult result = real(green);
    ending_finish(&own, result == CUDA_SUCCESS ? FATE_ENDED : FATE_LIVES);
    ending_finish(&primary, result == CUDA_SUCCESS ? fate_of_primary(ordinal) : FATE_LIVES);
    return result;
}

static CUresult end_primary(struct farewell farewell, cuDevicePrimaryCtxReset_v2_fn real,
                            CUdevice ordinal, bool resets)
{
    struct ending ending;
    ending_begin(&ending, NULL, device_peek(ordinal));
    if (farewell.run)
        farewell.run(farewell.data);
    CUresult result = real(ordinal);
    if (result == CUDA_SUCCESS)
        ending_finish(&ending, resets ? FATE_ENDED : fate_of_primary(ordinal));
    else
        ending_finish(&ending, FATE_LIVES);
    return result;
}

CUresult context_release_primary_after(struct farewell farewell,
                                       cuDevicePrimaryCtxRelease_v2_fn real, CUdevice ordinal)
{
    return end_primary(farewell, real, ordinal, false);
}

CUresult context_reset_primary_after(struct farewell farewell, cuDevicePrimaryCtxReset_v2_fn real,
                                     CUdevice ordinal)
{
    return end_primary(farewell, real, ordinal, true);
}

CUresult context_release_primary(cuDevicePrimaryCtxRelease_v2_fn real, CUdevice ordinal)
{
    return end_primary((struct farewell){0}, real, ordinal, false);
}

CUresult context_reset_primary(cuDevicePrimaryCtxReset_v2_fn real, CUdevice ordinal)
{
    return end_primary((struct farewell){0}, real, ordinal, true);
}

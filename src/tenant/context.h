/* The program's contexts. Our events and its plain allocations die with them. */
#ifndef TRANCHE_TENANT_CONTEXT_H
#define TRANCHE_TENANT_CONTEXT_H

#include "policy/reading.h"
#include "tenant/device.h"
#include "tenant/probe.h"

enum {
    CONTEXT_STREAM_HASHES = 64,
    CONTEXT_SPARE_EVENTS = 256 /* more than one lane ever has in use */
};

/* Under meter_lock, except where noted. */
struct context {
    CUcontext handle;      /* constant */
    struct device *device; /* constant */
    atomic_uint samples;   /* timed launches, counted while event_ns is being learned; no lock */
    atomic_uint blindness; /* see tenant/blind.c; no lock */
    struct lane *_Atomic last_marked[CONTEXT_STREAM_HASHES]; /* by a hash of the stream; no lock */
    struct context *next;
    int references; /* one for each lane, and one while it lives */
    int ending; /* calls under way that may destroy it, during which its events are left alone */
    bool dead;
    bool standalone; /* made by cuCtxCreate, so it outlives the primary context */

    CUevent base; /* NULL until an event has been read */
    struct gpu_clock clock;
    int64_t event_ns; /* see policy/reading.h; 0 until measured */
    struct probe probe;

    atomic_int spare_event_count; /* see tenant/spare_events.h; no lock */
    CUevent spare_events[CONTEXT_SPARE_EVENTS];
};

/* The living, under meter_lock. */
extern struct context *contexts;

/* Both must have been reached. */
static inline CUresult events_apart_ns(CUevent from, CUevent to, int64_t *ns)
{
    float ms = 0;
    CUresult result = driver.cuEventElapsedTime(&ms, from, to);
    *ns = (int64_t)((double)ms * (double)MILLISECOND_NS);
    return result;
}

/* How long after the context's base event this one was reached. */
CUresult context_since_base_ns(const struct context *context, CUevent event, int64_t *ns);

/* The caller holds meter_lock. It is made on first use; NULL when the host is out of memory. */
struct context *context_get(CUcontext handle, struct device *device);
void context_release(struct context *context);

/* Whether it lives, and no call that may destroy it is under way. The caller holds meter_lock. */
bool context_is_usable(CUcontext handle);

/* Makes sure that the context's end will be noticed. */
void context_watch(CUcontext handle, struct device *device);

/* True also where the driver does not say. */
bool context_primary_is_active(CUdevice ordinal);

void context_created(CUcontext handle, struct device *device);
CUresult context_destroy(cuCtxDestroy_v2_fn real, CUcontext handle);
CUresult context_detach(cuCtxDetach_fn real, CUcontext handle);
CUresult context_destroy_green(cuGreenCtxDestroy_fn real, CUgreenCtx green);
CUresult context_release_primary(cuDevicePrimaryCtxRelease_v2_fn real, CUdevice ordinal);
CUresult context_reset_primary(cuDevicePrimaryCtxReset_v2_fn real, CUdevice ordinal);

/* What runs just before the driver's call, when the meter has let go of the context. */
struct farewell {
    void (*run)(void *data); /* or NULL */
    void *data;
};

CUresult context_release_primary_after(struct farewell farewell,
                                       cuDevicePrimaryCtxRelease_v2_fn real, CUdevice ordinal);
CUresult context_reset_primary_after(struct farewell farewell, cuDevicePrimaryCtxReset_v2_fn real,
                                     CUdevice ordinal);

#endif

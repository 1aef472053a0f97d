/* Keeping out of the way of stream captures. */
#ifndef TRANCHE_TENANT_CAPTURE_H
#define TRANCHE_TENANT_CAPTURE_H

#include "driver/driver.h"

/* Captures that may be open. It rises under meter_lock, before the driver is called. */
extern atomic_int captures_open;

static inline bool capture_possible(void)
{
    return atomic_load_explicit(&captures_open, memory_order_relaxed) > 0;
}

/* Whether work on the stream would be captured, or would spoil a capture. Such work is the
 * driver's business alone. */
static inline bool capture_ask(CUstream stream, CUresult *result)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    *result = driver.cuStreamIsCapturing(stream, &status);
    return *result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static inline bool capture_involves(CUstream stream)
{
    CUresult ignored = CUDA_SUCCESS;
    return capture_ask(stream, &ignored);
}

void capture_begin_before(void);
void capture_begin_after(CUresult result);
void capture_end_before(void);
void capture_end_after(CUresult result);

/* Around a call of ours that an open capture would forbid, and be spoilt by. */
static inline CUstreamCaptureMode capture_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

static inline void capture_restore(CUstreamCaptureMode mode)
{
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        driver.cuThreadExchangeStreamCaptureMode(&mode);
}

/* What we change on a thread in order to use a context's events. */
struct visit {
    CUstreamCaptureMode mode;
    bool pushed;
};

/* Makes the context current, and lifts the ban that any thread's capture puts on our calls. */
bool visit_begin(struct visit *visit, CUcontext context);
void visit_end(struct visit *visit);

#endif

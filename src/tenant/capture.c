#include "tenant/capture.h"

#include "tenant/edge.h"
#include "tenant/memory/await.h"

atomic_int captures_open;

static void count_down(void)
{
    int open = atomic_load(&captures_open);
    while (open > 0 && !atomic_compare_exchange_weak(&captures_open, &open, open - 1)) {
    }
}

void capture_begin_before(void)
{
    pthread_mutex_lock(&meter_lock);
    atomic_fetch_add(&captures_open, 1);
    edges_await(NULL);
    pthread_mutex_unlock(&meter_lock);
    await_yield();
}

void capture_begin_after(CUresult result)
{
    if (result != CUDA_SUCCESS)
        count_down();
}

void capture_end_before(void)
{
}

/* Other errors may leave the capture open. A count that is too high only costs a query a launch. */
void capture_end_after(CUresult result)
{
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
        result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
        count_down();
}

bool visit_begin(struct visit *visit, CUcontext context)
{
    *visit = (struct visit){.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    if (driver.cuThreadExchangeStreamCaptureMode(&visit->mode) != CUDA_SUCCESS)
        return false;
    CUcontext current = NULL;
    if (driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context)
        return true;
    visit->pushed = driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
    if (!visit->pushed)
        visit_end(visit);
    return visit->pushed;
}

void visit_end(struct visit *visit)
{
    CUcontext popped = NULL;
    if (visit->pushed)
        driver.cuCtxPopCurrent_v2(&popped);
    driver.cuThreadExchangeStreamCaptureMode(&visit->mode);
}

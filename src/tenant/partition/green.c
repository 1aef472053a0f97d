#include "tenant/partition/green.h"

#include "base/log.h"
#include "driver/split.h"
#include "tenant/device.h"
#include "tenant/memory/birth.h"
#include "tenant/partition/grant.h"
#include "tenant/partition/lifetime.h"

#include <pthread.h>

static struct green greens[MOST_DEVICES];
static atomic_int greens_used; /* none from here on has been open */

/* The driver may call a profiler, or the program's own function for occupancy, which may come back
 * here. */
static pthread_mutex_t current_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

struct green *green_of(CUdevice ordinal)
{
    return ordinal >= 0 && ordinal < MOST_DEVICES ? &greens[ordinal] : NULL;
}

struct green *green_next(const struct green *previous)
{
    int used = atomic_load_explicit(&greens_used, memory_order_relaxed);
    for (int i = previous ? (int)(previous - greens) + 1 : 0; i < used; i++) {
        if (green_is_open(&greens[i]))
            return &greens[i];
    }
    return NULL;
}

struct green *green_of_context(CUcontext context)
{
    struct green *green = context ? green_next(NULL) : NULL;
    while (green && green->primary != context && green->context != context)
        green = green_next(green);
    return green;
}

CUresult green_current(struct green **green)
{
    CUcontext context = NULL;
    CUdevice ordinal = 0;
    CUresult result = driver.cuCtxGetCurrent(&context);
    *green = green_of_context(context);
    if (*green || !context || (result = driver.cuCtxGetDevice(&ordinal)) != CUDA_SUCCESS)
        return driver_broke(result) ? result : CUDA_SUCCESS;
    result = lifetime_catch_up(context, ordinal);
    *green = green_of_context(context);
    return result;
}

static CUresult create(CUdevice ordinal, const struct partition *partition, CUgreenCtx *handle)
{
    CUdevResourceDesc description = NULL;
    CUresult result = split_describe(ordinal, partition, &description);
    if (result == CUDA_SUCCESS)
        result = birth_create_green(driver.cuGreenCtxCreate, handle, description, ordinal,
                                    CU_GREEN_CTX_DEFAULT_STREAM);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY)
        log_line(LOG_ERROR,
                 "cannot keep the limit on SMs on GPU %d: the driver makes no green context of %u "
                 "SMs (CUDA error %d)",
                 ordinal, partition_sms(partition), (int)result);
    return result;
}

CUresult green_open(struct green *green, CUcontext primary)
{
    CUdevice ordinal = (CUdevice)(green - greens);
    struct partition partition;
    CUcontext context = NULL;
    CUresult result = grant_take(ordinal, &partition);
    if (result == CUDA_SUCCESS)
        result = create(ordinal, &partition, &green->handle);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver.cuCtxFromGreenCtx(&context, green->handle);
    if (result != CUDA_SUCCESS) {
        driver.cuGreenCtxDestroy(green->handle);
        return result;
    }

    int used = atomic_load(&greens_used);
    while (used <= ordinal && !atomic_compare_exchange_weak(&greens_used, &used, ordinal + 1)) {
    }
    green->ordinal = ordinal;
    green->context = context;
    green->primary = primary;
    return CUDA_SUCCESS;
}

void green_close(struct green *green)
{
    green->primary = NULL;
    green->context = NULL;
    driver.cuGreenCtxDestroy(green->handle);
}

CUresult green_enter(struct green *green)
{
    if (!green)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&current_lock);
    CUresult result = driver.cuCtxPushCurrent_v2(green->context);
    if (result != CUDA_SUCCESS)
        pthread_mutex_unlock(&current_lock);
    return result;
}

CUresult green_leave(struct green *green, CUresult result)
{
    if (green) {
        CUcontext popped = NULL;
        driver.cuCtxPopCurrent_v2(&popped);
        pthread_mutex_unlock(&current_lock);
    }
    return result;
}

CUcontext green_instead_of(CUcontext context)
{
    struct green *green = green_of_context(context);
    return green ? green->context : context;
}

CUresult green_stream_context(cuStreamGetCtx_fn real, CUstream stream, CUcontext *context)
{
    CUresult result = real(stream, context);
    struct green *green = result == CUDA_SUCCESS ? green_of_context(*context) : NULL;
    if (green)
        *context = green->primary;
    return result;
}

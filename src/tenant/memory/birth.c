#include "tenant/memory/birth.h"

#include "base/clock.h"
#include "base/log.h"
#include "tenant/context.h"
#include "tenant/memory/eviction.h"
#include "tenant/memory/measure.h"
#include "tenant/memory/newborn.h"
#include "tenant/spare_events.h"

#define TURN_NAP_NS MILLISECOND_NS
#define TURN_PATIENCE_NS (30 * SECOND_NS)

/* Threads make contexts in turn, so that each is measured alone and the primary one only once. The
 * wait is bounded, since the driver calls profilers, which may lead back here.
 */
static _Atomic uintptr_t makers[MOST_DEVICES];

static bool take_turn(const struct device *device)
{
    uintptr_t self = (uintptr_t)pthread_self();
    int64_t until_ns = clock_now_ns() + TURN_PATIENCE_NS;
    for (;;) {
        uintptr_t maker = 0;
        if (atomic_compare_exchange_strong(&makers[device->ordinal], &maker, self))
            return true;
        if (maker != self && eviction_wait())
            until_ns = clock_now_ns() + TURN_PATIENCE_NS;
        if (maker == self || clock_now_ns() > until_ns)
            return false;
        clock_sleep_ns(TURN_NAP_NS);
    }
}

static void end_turn(const struct device *device, bool taken)
{
    if (device && taken)
        atomic_store(&makers[device->ordinal], 0);
}

static CUresult find_device(const void *out, CUdevice ordinal, struct device **device)
{
    *device = NULL;
    if (!out || device_is_absent(ordinal))
        return CUDA_SUCCESS;
    *device = device_get(ordinal);
    return *device ? CUDA_SUCCESS : device_refusal();
}

struct birth {
    struct newborn newborn;
    bool has_turn;
};

static CUresult begin_creating(struct birth *birth, const CUcontext *context, unsigned flags,
                               CUdevice ordinal)
{
    struct device *device = NULL;
    CUresult result = find_device(context, ordinal, &device);
    if (result != CUDA_SUCCESS)
        return result;
    birth->has_turn = device && take_turn(device);
    result = newborn_begin(&birth->newborn, device);
    if (result == CUDA_SUCCESS)
        return result;
    end_turn(device, birth->has_turn);
    return flags & ~BIRTH_KNOWN_FLAGS ? CUDA_ERROR_INVALID_VALUE : result;
}

static CUresult finish_creating(struct birth *birth, CUcontext *context, CUresult result)
{
    struct device *device = birth->newborn.device;
    if (result == CUDA_SUCCESS && device) {
        context_created(*context, device);
        spare_events_make(*context, device);
    }
    uint64_t refused_bytes = newborn_end(&birth->newborn, result == CUDA_SUCCESS ? *context : NULL);
    if (refused_bytes) {
        context_destroy(driver.cuCtxDestroy_v2, *context);
        *context = NULL;
        result = newborn_refuse(device, refused_bytes, false);
    }
    end_turn(device, birth->has_turn);
    return result;
}

CUresult birth_create_v2(cuCtxCreate_v2_fn real, CUcontext *context, unsigned flags,
                         CUdevice ordinal)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, flags, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, flags, ordinal));
}

CUresult birth_create_v3(cuCtxCreate_v3_fn real, CUcontext *context, CUexecAffinityParam *affinity,
                         int count, unsigned flags, CUdevice ordinal)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, flags, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, affinity, count, flags, ordinal));
}

CUresult birth_create_v4(cuCtxCreate_v4_fn real, CUcontext *context, CUctxCreateParams *params,
                         unsigned flags, CUdevice ordinal)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, flags, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, params, flags, ordinal));
}

CUresult birth_create_vdpau_v2(cuVDPAUCtxCreate_v2_fn real, CUcontext *context, unsigned flags,
                               CUdevice ordinal, unsigned video, void *video_lookup)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, flags, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, flags, ordinal, video, video_lookup));
}

/* Only in such a context do the 32-bit allocations and copies work, and they are not hooked. */
static CUresult warn_of_old_context(CUresult result)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (result == CUDA_SUCCESS && !atomic_flag_test_and_set(&said))
        log_line(LOG_WARN,
                 "this program made a context as before CUDA 3.2, and limits do not cover "
                 "the 32-bit allocations and copies in it; call cuCtxCreate_v2 instead");
    return result;
}

CUresult birth_create_v1(cuCtxCreate_fn real, CUcontext *context, unsigned flags, CUdevice ordinal)
{
    return warn_of_old_context(birth_create_v2(real, context, flags, ordinal));
}

CUresult birth_create_vdpau_v1(cuVDPAUCtxCreate_fn real, CUcontext *context, unsigned flags,
                               CUdevice ordinal, unsigned video, void *video_lookup)
{
    return warn_of_old_context(
        birth_create_vdpau_v2(real, context, flags, ordinal, video, video_lookup));
}

static CUresult make_primary(cuDevicePrimaryCtxRetain_fn real, CUcontext *context,
                             struct device *device)
{
    struct newborn newborn;
    CUresult result = newborn_begin(&newborn, device);
    if (result != CUDA_SUCCESS)
        return result;
    result = real(context, device->ordinal);
    if (result == CUDA_SUCCESS)
        spare_events_make(*context, device);
    uint64_t refused_bytes = newborn_end(&newborn, result == CUDA_SUCCESS ? *context : NULL);
    if (refused_bytes == 0)
        return result;
    /* References from before a reset would keep it alive. */
    context_reset_primary(driver.cuDevicePrimaryCtxReset_v2, device->ordinal);
    driver.cuDevicePrimaryCtxRelease_v2(device->ordinal);
    *context = NULL;
    return newborn_refuse(device, refused_bytes, false);
}

CUresult birth_retain_primary(cuDevicePrimaryCtxRetain_fn real, CUcontext *context,
                              CUdevice ordinal)
{
    struct device *device = NULL;
    CUresult result = find_device(context, ordinal, &device);
    if (!device)
        return result == CUDA_SUCCESS ? real(context, ordinal) : result;
    unsigned flags = 0;
    int active = 0;
    bool taken = take_turn(device);
    result = driver.cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
    if (!driver_broke(result))
        result = active ? real(context, ordinal) : make_primary(real, context, device);
    end_turn(device, taken);
    return result;
}

/* A green context retains the primary one, which it would otherwise make unseen. */
CUresult birth_create_green(cuGreenCtxCreate_fn real, CUgreenCtx *green,
                            CUdevResourceDesc resources, CUdevice ordinal, unsigned flags)
{
    struct device *device = NULL;
    CUresult result = find_device(resources ? green : NULL, ordinal, &device);
    if (!device)
        return result == CUDA_SUCCESS ? real(green, resources, ordinal, flags) : result;
    struct place place = {.device = device};
    result = birth_retain_primary(driver.cuDevicePrimaryCtxRetain, &place.context, ordinal);
    if (result != CUDA_SUCCESS)
        return result;

    struct measure measure;
    result = measure_begin(&measure, place, FORECAST_SUNDRY(" for a green context"));
    if (result == CUDA_SUCCESS) {
        result = real(green, resources, ordinal, flags);
        if (!measure_end(&measure, result == CUDA_SUCCESS)) {
            driver.cuGreenCtxDestroy(*green);
            *green = NULL;
            result = CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    context_release_primary(driver.cuDevicePrimaryCtxRelease_v2, ordinal);
    return result;
}

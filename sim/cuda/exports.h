/* The one table of libcuda.so.1's functions. Their definitions and cuGetProcAddress derive from it.
 *
 * EXPORTS(X) expands X(symbol, base, since, stream0, needs, params, result) for each symbol. The
 * first four are as in driver/hooks.h, `needs` is checked on entry (call.h), and `result` is the
 * expression that does the work. IN and ON look a stream up as `on`: to ask about it, and to queue
 * work on it. AS_CONTEXT looks a green context up as `converted`. */
#ifndef TRANCHE_SIM_CUDA_EXPORTS_H
#define TRANCHE_SIM_CUDA_EXPORTS_H

// clang-format off

#define ONE(X, base, suffix, since, needs, params, result) \
    X(base##suffix, base, since, LEGACY, needs, params, result)
#define PTSZ(X, base, suffix, since, needs, params, result) \
    X(base##suffix, base, since, LEGACY, needs, params, result) \
    X(base##suffix##_ptsz, base, since, PER_THREAD, needs, params, result)
#define PTDS(X, base, suffix, since, needs, params, result) \
    X(base##suffix, base, since, LEGACY, needs, params, result) \
    X(base##suffix##_ptds, base, since, PER_THREAD, needs, params, result)

#define UNMODELLED CUDA_ERROR_NOT_SUPPORTED

#define EXPORTS_ENTRY(X) \
    ONE(X, cuInit, , 2000, NOTHING, (unsigned flags), call_init(flags)) \
    ONE(X, cuDriverGetVersion, , 2020, NOTHING, (int *version), \
        ANSWER(version, settings.driver_version)) \
    ONE(X, cuGetProcAddress, , 11030, NOTHING, \
        (const char *name, void **address, int version, cuuint64_t flags), \
        call_require_function(name, address, version, flags)) \
    ONE(X, cuGetProcAddress, _v2, 12000, NOTHING, \
        (const char *name, void **address, int version, cuuint64_t flags, \
         CUdriverProcAddressQueryResult *status), \
        call_find_function(name, address, version, flags, status)) \
    ONE(X, cuGetErrorName, , 6000, NOTHING, (CUresult code, const char **text), \
        error_name(code, text)) \
    ONE(X, cuGetErrorString, , 6000, NOTHING, (CUresult code, const char **text), \
        error_description(code, text)) \
    ONE(X, cuLogsDumpToMemory, , 12090, NOTHING, \
        (unsigned *position, char *text, size_t *bytes, unsigned flags), \
        position ? UNMODELLED : journal_dump(text, bytes)) \
    ONE(X, cuGetExportTable, , 3000, NOTHING, (const void **table, const CUuuid *id), UNMODELLED)

#define EXPORTS_DEVICE(X) \
    ONE(X, cuDeviceGetCount, , 2000, INIT, (int *count), ANSWER(count, device_count())) \
    ONE(X, cuDeviceGet, , 2000, INIT, (CUdevice *dev, int ordinal), device_get(dev, ordinal)) \
    ONE(X, cuDeviceGetName, , 2000, INIT, (char *name, int length, CUdevice dev), \
        device_name(name, length, dev)) \
    ONE(X, cuDeviceGetUuid, , 9020, INIT, (CUuuid *uuid, CUdevice dev), \
        device_card_uuid(uuid, dev)) \
    ONE(X, cuDeviceGetUuid, _v2, 11040, INIT, (CUuuid *uuid, CUdevice dev), \
        device_uuid(uuid, dev)) \
    ONE(X, cuDeviceGetPCIBusId, , 4010, INIT, (char *text, int length, CUdevice dev), \
        device_bus_id(text, length, dev)) \
    ONE(X, cuDeviceTotalMem, _v2, 3020, INIT, (size_t *bytes, CUdevice dev), \
        device_total_bytes(bytes, dev)) \
    ONE(X, cuDeviceComputeCapability, , 2000, INIT, (int *major, int *minor, CUdevice dev), \
        device_capability(major, minor, dev)) \
    ONE(X, cuDeviceGetAttribute, , 2000, INIT, (int *value, int attribute, CUdevice dev), \
        device_attribute(value, attribute, dev))

/* Each makes an ordinary context, whatever its age or its tie to another API. */
#define EXPORTS_CREATE(X, suffix, since, vdpau_since) \
    ONE(X, cuCtxCreate, suffix, since, INIT, (CUcontext *ctx, unsigned flags, CUdevice dev), \
        context_create(ctx, flags, dev)) \
    ONE(X, cuGLCtxCreate, suffix, since, INIT, (CUcontext *ctx, unsigned flags, CUdevice dev), \
        context_create(ctx, flags, dev)) \
    ONE(X, cuVDPAUCtxCreate, suffix, vdpau_since, INIT, \
        (CUcontext *ctx, unsigned flags, CUdevice dev, unsigned video, void *video_lookup), \
        context_create(ctx, flags, dev))

#define EXPORTS_CONTEXT(X) \
    EXPORTS_CREATE(X, , 2000, 3010) EXPORTS_CREATE(X, _v2, 3020, 3020) \
    ONE(X, cuCtxCreate, _v3, 11040, INIT, \
        (CUcontext *ctx, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice dev), \
        count ? UNMODELLED : context_create(ctx, flags, dev)) \
    ONE(X, cuCtxCreate, _v4, 12050, INIT, \
        (CUcontext *ctx, CUctxCreateParams *params, unsigned flags, CUdevice dev), \
        params && (params->numExecAffinityParams || params->cigParams) \
            ? UNMODELLED : context_create(ctx, flags, dev)) \
    ONE(X, cuCtxDestroy, , 2000, INIT, (CUcontext ctx), context_destroy(ctx)) \
    ONE(X, cuCtxDestroy, _v2, 4000, NOTHING, (CUcontext ctx), \
        ctx ? AFTER_INIT(context_destroy(ctx)) : CUDA_ERROR_INVALID_VALUE) \
    ONE(X, cuCtxAttach, , 2000, CONTEXT, (CUcontext *ctx, unsigned flags), \
        context_attach(ctx, flags)) \
    ONE(X, cuCtxDetach, , 2000, CONTEXT, (CUcontext ctx), context_detach(ctx)) \
    ONE(X, cuDevicePrimaryCtxRetain, , 7000, INIT, (CUcontext *ctx, CUdevice dev), \
        primary_retain(ctx, dev)) \
    ONE(X, cuDevicePrimaryCtxRelease, , 7000, INIT, (CUdevice dev), primary_release(dev, false)) \
    ONE(X, cuDevicePrimaryCtxRelease, _v2, 11000, INIT, (CUdevice dev), \
        primary_release(dev, true)) \
    ONE(X, cuDevicePrimaryCtxReset, , 7000, INIT, (CUdevice dev), primary_reset(dev)) \
    ONE(X, cuDevicePrimaryCtxReset, _v2, 11000, INIT, (CUdevice dev), primary_reset(dev)) \
    ONE(X, cuDevicePrimaryCtxSetFlags, , 7000, INIT, (CUdevice dev, unsigned flags), \
        primary_set_flags(dev, flags)) \
    ONE(X, cuDevicePrimaryCtxSetFlags, _v2, 11000, INIT, (CUdevice dev, unsigned flags), \
        primary_set_flags(dev, flags)) \
    ONE(X, cuDevicePrimaryCtxGetState, , 7000, INIT, (CUdevice dev, unsigned *flags, int *active), \
        primary_state(dev, flags, active)) \
    ONE(X, cuCtxGetCurrent, , 4000, INIT, (CUcontext *ctx), ANSWER(ctx, current_handle())) \
    ONE(X, cuCtxSetCurrent, , 4000, INIT, (CUcontext ctx), current_set(ctx)) \
    ONE(X, cuCtxPushCurrent, , 2000, INIT, (CUcontext ctx), current_push(ctx)) \
    ONE(X, cuCtxPushCurrent, _v2, 4000, INIT, (CUcontext ctx), current_push(ctx)) \
    ONE(X, cuCtxPopCurrent, , 2000, INIT, (CUcontext *ctx), current_pop(ctx)) \
    ONE(X, cuCtxPopCurrent, _v2, 4000, INIT, (CUcontext *ctx), current_pop(ctx)) \
    ONE(X, cuCtxGetDevice, , 2000, INIT, (CUdevice *dev), context_device(dev, NULL)) \
    ONE(X, cuCtxGetDevice, _v2, 13000, INIT, (CUdevice *dev, CUcontext ctx), \
        context_device(dev, ctx)) \
    ONE(X, cuCtxGetId, , 12000, INIT, (CUcontext ctx, unsigned long long *id), \
        context_id(ctx, id)) \
    ONE(X, cuCtxGetFlags, , 7000, CONTEXT, (unsigned *flags), \
        ANSWER(flags, context_current()->flags)) \
    ONE(X, cuCtxGetApiVersion, , 3020, INIT, (CUcontext ctx, unsigned *version), \
        context_api_version(ctx, version)) \
    ONE(X, cuCtxSynchronize, , 2000, INIT, (void), context_synchronize(NULL)) \
    ONE(X, cuCtxSynchronize, _v2, 13000, INIT, (CUcontext ctx), context_synchronize(ctx)) \
    ONE(X, cuCtxGetLimit, , 3010, CONTEXT, (size_t *value, CUlimit limit), \
        footprint_get_limit(&context_current()->footprint, limit, value)) \
    ONE(X, cuCtxSetLimit, , 3010, CONTEXT, (CUlimit limit, size_t value), \
        footprint_set_limit(&context_current()->footprint, limit, value))

#define EXPORTS_STREAM(X) \
    ONE(X, cuStreamCreate, , 2000, CONTEXT, (CUstream *stream, unsigned flags), \
        stream_create(stream, NULL, flags, 0)) \
    ONE(X, cuStreamCreateWithPriority, , 5050, CONTEXT, \
        (CUstream *stream, unsigned flags, int priority), \
        stream_create(stream, NULL, flags, priority)) \
    ONE(X, cuCtxGetStreamPriorityRange, , 5050, CONTEXT, (int *least, int *greatest), \
        stream_priority_range(least, greatest)) \
    ONE(X, cuStreamDestroy, , 2000, INIT, (CUstream stream), stream_destroy(stream)) \
    ONE(X, cuStreamDestroy, _v2, 4000, INIT, (CUstream stream), stream_destroy(stream)) \
    PTSZ(X, cuStreamGetCtx, , 9020, INIT, (CUstream stream, CUcontext *ctx), \
        IN(stream, stream_home(on, ctx))) \
    PTSZ(X, cuStreamGetCtx, _v2, 12050, INIT, \
        (CUstream stream, CUcontext *ctx, CUgreenCtx *green), \
        IN(stream, stream_contexts(on, ctx, green))) \
    PTSZ(X, cuStreamGetDevice, , 12080, INIT, (CUstream stream, CUdevice *dev), \
        IN(stream, ANSWER(dev, on->object.owner->device))) \
    PTSZ(X, cuStreamGetFlags, , 5050, INIT, (CUstream stream, unsigned *flags), \
        IN(stream, ANSWER(flags, on->flags))) \
    PTSZ(X, cuStreamGetPriority, , 5050, INIT, (CUstream stream, int *priority), \
        IN(stream, ANSWER(priority, on->priority))) \
    PTSZ(X, cuStreamGetId, , 12000, INIT, (CUstream stream, unsigned long long *id), \
        IN(stream, ANSWER(id, (uintptr_t)on->object.handle))) \
    PTSZ(X, cuStreamQuery, , 2000, INIT, (CUstream stream), IN(stream, stream_query(on))) \
    PTSZ(X, cuStreamSynchronize, , 2000, INIT, (CUstream stream), \
        IN(stream, stream_synchronize(on))) \
    PTSZ(X, cuLaunchHostFunc, , 10000, INIT, (CUstream stream, CUhostFn call, void *data), \
        ON(stream, stream_call_host(on, (struct callback){call, NULL, stream, data}, 0))) \
    PTSZ(X, cuLaunchHostFunc, _v2, 13010, INIT, \
        (CUstream stream, CUhostFn call, void *data, unsigned mode), \
        ON(stream, stream_call_host(on, (struct callback){call, NULL, stream, data}, 0))) \
    PTSZ(X, cuStreamAddCallback, , 5000, INIT, \
        (CUstream stream, CUstreamCallback call, void *data, unsigned flags), \
        ON(stream, stream_call_host(on, (struct callback){NULL, call, stream, data}, flags))) \
    EXPORTS_WORD(X, 32) EXPORTS_WORD(X, 64)

#define EXPORTS_WORD(X, bits) \
    PTSZ(X, cuStreamWaitValue##bits, _v2, 11070, INIT, \
        (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags), \
        ON(stream, transfer_wait_word(on, address, value, sizeof value, flags))) \
    PTSZ(X, cuStreamWriteValue##bits, _v2, 11070, INIT, \
        (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags), \
        ON(stream, transfer_write_word(on, address, value, sizeof value)))

#define EXPORTS_EVENT(X) \
    ONE(X, cuEventCreate, , 2000, CONTEXT, (CUevent *event, unsigned flags), \
        event_create(event, flags)) \
    ONE(X, cuEventDestroy, , 2000, INIT, (CUevent event), event_destroy(event)) \
    ONE(X, cuEventDestroy, _v2, 4000, INIT, (CUevent event), event_destroy(event)) \
    PTSZ(X, cuEventRecord, , 2000, INIT, (CUevent event, CUstream stream), \
        ON(stream, event_record(on, event, 0))) \
    PTSZ(X, cuEventRecordWithFlags, , 11010, INIT, \
        (CUevent event, CUstream stream, unsigned flags), \
        ON(stream, event_record(on, event, flags))) \
    ONE(X, cuEventQuery, , 2000, NOTHING, (CUevent event), \
        event ? AFTER_INIT(event_query(event)) : CUDA_ERROR_INVALID_HANDLE) \
    ONE(X, cuEventSynchronize, , 2000, INIT, (CUevent event), event_synchronize(event)) \
    ONE(X, cuEventElapsedTime, , 2000, INIT, (float *ms, CUevent from, CUevent to), \
        event_elapsed(ms, from, to)) \
    ONE(X, cuEventElapsedTime, _v2, 12080, INIT, (float *ms, CUevent from, CUevent to), \
        event_elapsed(ms, from, to)) \
    PTSZ(X, cuStreamWaitEvent, , 3020, INIT, (CUstream stream, CUevent event, unsigned flags), \
        ON(stream, event_wait_in_stream(on, event, flags))) \
    ONE(X, cuCtxRecordEvent, , 12050, INIT, (CUcontext ctx, CUevent event), \
        event_record_in_context(ctx, event)) \
    ONE(X, cuCtxWaitEvent, , 12050, INIT, (CUcontext ctx, CUevent event), \
        event_wait_in_context(ctx, event))

#define EXPORTS_LAUNCH(X) \
    PTSZ(X, cuLaunchKernel, , 4000, INIT, \
        (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
         unsigned bz, unsigned shared, CUstream stream, void **params, void **extra), \
        ON(stream, launch_kernel(on, (struct launch){ \
            f, {gx, gy, gz}, {bx, by, bz}, shared, params, extra, false, {0}, false}))) \
    PTSZ(X, cuLaunchKernelEx, , 11060, INIT, \
        (const CUlaunchConfig *config, CUfunction f, void **params, void **extra), \
        launch_with_config(config, f, params, extra)) \
    PTSZ(X, cuLaunchCooperativeKernel, , 9000, INIT, \
        (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
         unsigned bz, unsigned shared, CUstream stream, void **params), \
        ON(stream, launch_kernel(on, (struct launch){ \
            f, {gx, gy, gz}, {bx, by, bz}, shared, params, NULL, true, {0}, false}))) \
    ONE(X, cuLaunchCooperativeKernelMultiDevice, , 9000, INIT, \
        (CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags), \
        launch_on_devices(list, count)) \
    ONE(X, cuFuncSetBlockShape, , 2000, INIT, (CUfunction f, int x, int y, int z), \
        function_set_block(f, x, y, z)) \
    ONE(X, cuFuncSetSharedSize, , 2000, INIT, (CUfunction f, unsigned bytes), \
        function_set_shared(f, bytes)) \
    ONE(X, cuFuncGetParamInfo, , 12040, INIT, \
        (CUfunction f, size_t index, size_t *offset, size_t *bytes), \
        launch_describe_parameter(f, index, offset, bytes)) \
    ONE(X, cuParamSetSize, , 2000, INIT, (CUfunction f, unsigned bytes), \
        function_find(f, &(struct function *){NULL})) \
    ONE(X, cuParamSeti, , 2000, INIT, (CUfunction f, int offset, unsigned value), \
        function_set_parameter(f, offset, &value, sizeof value)) \
    ONE(X, cuParamSetv, , 2000, INIT, (CUfunction f, int offset, void *value, unsigned bytes), \
        function_set_parameter(f, offset, value, bytes)) \
    ONE(X, cuLaunch, , 2000, INIT, (CUfunction f), ON(NULL, launch_grid(on, f, 1, 1))) \
    ONE(X, cuLaunchGrid, , 2000, INIT, (CUfunction f, int width, int height), \
        ON(NULL, launch_grid(on, f, width, height))) \
    ONE(X, cuLaunchGridAsync, , 2000, INIT, \
        (CUfunction f, int width, int height, CUstream stream), \
        ON(stream, launch_grid(on, f, width, height)))

#define EXPORTS_CHECKPOINT(X) \
    ONE(X, cuCheckpointProcessGetState, , 12080, INIT, (int pid, CUprocessState *state), \
        checkpoint_get_state(pid, state)) \
    ONE(X, cuCheckpointProcessLock, , 12080, INIT, (int pid, CUcheckpointLockArgs *args), \
        checkpoint_ask(pid, ACTION_LOCK, args ? args->timeoutMs : 0)) \
    ONE(X, cuCheckpointProcessCheckpoint, , 12080, INIT, \
        (int pid, CUcheckpointCheckpointArgs *args), checkpoint_ask(pid, ACTION_CHECKPOINT, 0)) \
    ONE(X, cuCheckpointProcessRestore, , 12080, INIT, (int pid, CUcheckpointRestoreArgs *args), \
        args && args->gpuPairsCount ? UNMODELLED : checkpoint_ask(pid, ACTION_RESTORE, 0)) \
    ONE(X, cuCheckpointProcessUnlock, , 12080, INIT, (int pid, CUcheckpointUnlockArgs *args), \
        checkpoint_ask(pid, ACTION_UNLOCK, 0))

#include "cuda/exports_code.h"
#include "cuda/exports_graph.h"
#include "cuda/exports_green.h"
#include "cuda/exports_memory.h"
#include "cuda/exports_unmodelled.h"

#define EXPORTS(X) \
    EXPORTS_ENTRY(X) EXPORTS_DEVICE(X) EXPORTS_CONTEXT(X) EXPORTS_STREAM(X) EXPORTS_EVENT(X) \
    EXPORTS_CAPTURE(X) EXPORTS_GRAPH(X) EXPORTS_EXECUTABLE(X) EXPORTS_MODULE(X) EXPORTS_LIBRARY(X) \
    EXPORTS_FUNCTION(X) EXPORTS_LAUNCH(X) EXPORTS_MEMORY(X) EXPORTS_ARRAY(X) EXPORTS_VIRTUAL(X) \
    EXPORTS_POOL(X) EXPORTS_CHECKPOINT(X) EXPORTS_GREEN(X) EXPORTS_UNMODELLED(X) \
    EXPORTS_32_BIT(X) EXPORTS_FILL(X, 8, unsigned char) EXPORTS_FILL(X, 16, unsigned short) \
    EXPORTS_FILL(X, 32, unsigned) EXPORTS_COPY(X)

// clang-format on

#endif

/* The rows of cuda/exports.h for green contexts. */
#ifndef TRANCHE_SIM_CUDA_EXPORTS_GREEN_H
#define TRANCHE_SIM_CUDA_EXPORTS_GREEN_H

// clang-format off

/* A program can still reach these on an older driver, through dlsym. */
#define GREEN(X, base, since, params, result) \
    ONE(X, base, , since, INIT, params, \
        settings.driver_version < (since) ? CUDA_ERROR_NOT_SUPPORTED : (result))

#define EXPORTS_GREEN(X) \
    GREEN(X, cuDeviceGetDevResource, 12040, \
        (CUdevice dev, CUdevResource *resource, CUdevResourceType type), \
        resource_of_device(dev, resource, type)) \
    GREEN(X, cuCtxGetDevResource, 12040, \
        (CUcontext ctx, CUdevResource *resource, CUdevResourceType type), \
        resource_of_context(ctx, resource, type)) \
    GREEN(X, cuGreenCtxGetDevResource, 12040, \
        (CUgreenCtx green, CUdevResource *resource, CUdevResourceType type), \
        AS_CONTEXT(green, resource_of_context(converted, resource, type))) \
    PTSZ(X, cuStreamGetDevResource, , 13010, INIT, \
        (CUstream stream, CUdevResource *resource, CUdevResourceType type), \
        IN(stream, resource_of_stream(on, resource, type))) \
    GREEN(X, cuDevSmResourceSplitByCount, 12040, \
        (CUdevResource *groups, unsigned *count, const CUdevResource *input, CUdevResource *rest, \
         unsigned flags, unsigned least), \
        resource_split(groups, count, input, rest, flags, least)) \
    GREEN(X, cuDevResourceGenerateDesc, 12040, \
        (CUdevResourceDesc *description, CUdevResource *resources, unsigned count), \
        resource_describe(description, resources, count)) \
    GREEN(X, cuGreenCtxCreate, 12040, \
        (CUgreenCtx *green, CUdevResourceDesc resources, CUdevice dev, unsigned flags), \
        green_create(green, resources, dev, flags)) \
    GREEN(X, cuGreenCtxDestroy, 12040, (CUgreenCtx green), green_destroy(green)) \
    GREEN(X, cuCtxFromGreenCtx, 12040, (CUcontext *ctx, CUgreenCtx green), \
        green_context(green, ctx)) \
    GREEN(X, cuGreenCtxStreamCreate, 12050, \
        (CUstream *stream, CUgreenCtx green, unsigned flags, int priority), \
        green_create_stream(stream, green, flags, priority)) \
    GREEN(X, cuStreamGetGreenCtx, 12040, (CUstream stream, CUgreenCtx *green), \
        IN(stream, ANSWER(green, on->home->green))) \
    GREEN(X, cuGreenCtxRecordEvent, 12040, (CUgreenCtx green, CUevent event), \
        AS_CONTEXT(green, event_record_in_context(converted, event))) \
    GREEN(X, cuGreenCtxWaitEvent, 12040, (CUgreenCtx green, CUevent event), \
        AS_CONTEXT(green, event_wait_in_context(converted, event)))

// clang-format on

#endif

/* The one table of driver functions that Tranche intercepts. The wrappers, the typed pointers to
 * the real functions, the lookup by name and the export list all derive from it.
 *
 * HOOKS(X) expands X(kind, symbol, base, since, stream0, params, args, how, via) for each symbol:
 *
 *   symbol   its name in libcuda.so.1
 *   base     the name that cuGetProcAddress takes
 *   since    the CUDA version that introduced this ABI of `base`
 *   stream0  what stream 0 means in this variant: LEGACY or PER_THREAD
 *   params   its parameter list, and `args` the same as an argument list
 *   kind     what the wrapper does, and so what `how` is:
 *     WORK   queues work on a stream; `how` describes it (tenant/work.h)
 *     LAUNCH  as WORK, for a kernel; `how` describes it (tenant/attempt.h)
 *     SYNC   waits for the GPU; `how` says for what (tenant/work.h)
 *     INTAKE  takes or returns memory without a size; `how` describes it (tenant/memory/intake.h)
 *     CALL   `how` names a handler that takes the real function and the arguments
 *     STREAM_CALL  as CALL, and the handler also takes the handle that stream 0 stands for
 *     FIRST  `how` is an expression to evaluate first, and an error from it refuses the call
 *     NODE   as FIRST, for a call that sets a graph's node from `params`; a failure is explained
 *     NOTE   `how` is a statement to run after the real function has succeeded
 *     AROUND  how##_before() runs before the real function, and how##_after(result) after it
 *     OWN    `how` is as for CALL, but the handler also runs before the process has joined a tenant
 *     PASS   nothing; the row is there for its `via`, and `how` is empty
 *   via      what happens first in a tenant with a limit on SMs: see preload/confine.h
 *
 * driver/hooks_exempt.h says why each other function that allocates, launches or copies is absent.
 * This file includes no types, so that a test can expand it against NVIDIA's own headers. */
#ifndef TRANCHE_DRIVER_HOOKS_H
#define TRANCHE_DRIVER_HOOKS_H

#include "driver/hooks_attributes.h"
#include "driver/hooks_diagnosis.h"
#include "driver/hooks_memory.h"
#include "driver/hooks_partition.h"

// clang-format off

/* A row for one symbol, and rows for a symbol and its twin for the per-thread stream. */
#define HOOK_ONE_VIA(X, via, kind, base, suffix, since, params, args, how) \
    X(kind, base##suffix, base, since, LEGACY, params, args, how, via)
#define HOOK_TWINS(X, twin, via, kind, base, suffix, since, params, args, how) \
    X(kind, base##suffix, base, since, LEGACY, params, args, how, via) \
    X(kind, base##suffix##twin, base, since, PER_THREAD, params, args, how, via)
#define HOOK_PTSZ_VIA(X, ...) HOOK_TWINS(X, _ptsz, __VA_ARGS__)

/* The usual rows: with no stream; with one named `stream`; with stream 0 implied, and a `via`. */
#define HOOK_ONE(X, ...) HOOK_ONE_VIA(X, DIRECT, __VA_ARGS__)
#define HOOK_PTSZ(X, ...) HOOK_TWINS(X, _ptsz, QUEUES, __VA_ARGS__)
#define HOOK_PTDS(X, ...) HOOK_TWINS(X, _ptds, __VA_ARGS__)

#define HOOKS_ENTRY(X) \
    HOOK_ONE(X, OWN, cuInit, , 2000, (unsigned flags), (flags), session_init) \
    HOOK_ONE(X, OWN, cuGetProcAddress, , 11030, \
        (const char *name, void **address, int version, cuuint64_t flags), \
        (name, address, version, flags), proc_address_v1) \
    HOOK_ONE(X, OWN, cuGetProcAddress, _v2, 12000, \
        (const char *name, void **address, int version, cuuint64_t flags, \
         CUdriverProcAddressQueryResult *status), \
        (name, address, version, flags, status), proc_address_v2)

/* A partition's context cannot stand in for one that is tied to a VDPAU device. */
#define HOOKS_CREATE(X, suffix, since, vdpau_since, abi) \
    HOOK_ONE_VIA(X, CREATES, CALL, cuCtxCreate, suffix, since, \
        (CUcontext *ctx, unsigned flags, CUdevice dev), (ctx, flags, dev), birth_create_##abi) \
    HOOK_ONE_VIA(X, CREATES, CALL, cuGLCtxCreate, suffix, since, \
        (CUcontext *ctx, unsigned flags, CUdevice dev), (ctx, flags, dev), birth_create_##abi) \
    HOOK_ONE(X, CALL, cuVDPAUCtxCreate, suffix, vdpau_since, \
        (CUcontext *ctx, unsigned flags, CUdevice dev, unsigned video, void *video_lookup), \
        (ctx, flags, dev, video, video_lookup), birth_create_vdpau_##abi)

#define HOOKS_LIFETIME(X) \
    HOOKS_CREATE(X, , 2000, 3010, v1) HOOKS_CREATE(X, _v2, 3020, 3020, v2) \
    HOOK_ONE_VIA(X, CREATES, CALL, cuCtxCreate, _v3, 11040, \
        (CUcontext *ctx, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice dev), \
        (ctx, affinity, count, flags, dev), birth_create_v3) \
    HOOK_ONE_VIA(X, CREATES, CALL, cuCtxCreate, _v4, 12050, \
        (CUcontext *ctx, CUctxCreateParams *params, unsigned flags, CUdevice dev), \
        (ctx, params, flags, dev), birth_create_v4) \
    HOOK_ONE_VIA(X, DESTROYS, CALL, cuCtxDestroy, , 2000, (CUcontext ctx), (ctx), context_destroy) \
    HOOK_ONE_VIA(X, DESTROYS, CALL, cuCtxDestroy, _v2, 4000, (CUcontext ctx), (ctx), \
        context_destroy) \
    HOOK_ONE_VIA(X, DETACHES, CALL, cuCtxDetach, , 2000, (CUcontext ctx), (ctx), context_detach) \
    HOOK_ONE_VIA(X, CREATES_GREEN, CALL, cuGreenCtxCreate, , 12040, \
        (CUgreenCtx *green, CUdevResourceDesc resources, CUdevice dev, unsigned flags), \
        (green, resources, dev, flags), birth_create_green) \
    HOOK_ONE_VIA(X, DESTROYS_GREEN, CALL, cuGreenCtxDestroy, , 12040, (CUgreenCtx green), (green), \
        context_destroy_green) \
    HOOK_ONE_VIA(X, RETAINS, CALL, cuDevicePrimaryCtxRetain, , 7000, \
        (CUcontext *ctx, CUdevice dev), \
        (ctx, dev), birth_retain_primary) \
    HOOK_ONE_VIA(X, RELEASES, CALL, cuDevicePrimaryCtxRelease, , 7000, (CUdevice dev), (dev), \
        context_release_primary) \
    HOOK_ONE_VIA(X, RELEASES, CALL, cuDevicePrimaryCtxRelease, _v2, 11000, (CUdevice dev), (dev), \
        context_release_primary) \
    HOOK_ONE_VIA(X, RESETS, CALL, cuDevicePrimaryCtxReset, , 7000, (CUdevice dev), (dev), \
        context_reset_primary) \
    HOOK_ONE_VIA(X, RESETS, CALL, cuDevicePrimaryCtxReset, _v2, 11000, (CUdevice dev), (dev), \
        context_reset_primary) \
    HOOK_ONE_VIA(X, MAKES_STREAM, INTAKE, cuStreamCreate, , 2000, \
        (CUstream *stream, unsigned flags), \
        (stream, flags), intake_stream(stream)) \
    HOOK_ONE_VIA(X, MAKES_STREAM, INTAKE, cuStreamCreateWithPriority, , 5050, \
        (CUstream *stream, unsigned flags, int priority), (stream, flags, priority), \
        intake_stream(stream)) \
    HOOK_ONE(X, INTAKE, cuGreenCtxStreamCreate, , 12050, \
        (CUstream *stream, CUgreenCtx green, unsigned flags, int priority), \
        (stream, green, flags, priority), intake_stream(stream)) \
    HOOK_ONE_VIA(X, ENDS_STREAM, CALL, cuStreamDestroy, , 2000, (CUstream stream), (stream), \
        intake_destroy_stream) \
    HOOK_ONE_VIA(X, ENDS_STREAM, CALL, cuStreamDestroy, _v2, 4000, (CUstream stream), (stream), \
        intake_destroy_stream)

#define HOOKS_CAPTURE(X) \
    HOOK_PTSZ_VIA(X, CAPTURES, AROUND, cuStreamBeginCapture, , 10000, (CUstream stream), (stream), \
        capture_begin) \
    HOOK_PTSZ_VIA(X, CAPTURES, AROUND, cuStreamBeginCapture, _v2, 10010, \
        (CUstream stream, CUstreamCaptureMode mode), (stream, mode), capture_begin) \
    HOOK_PTSZ_VIA(X, CAPTURES, AROUND, cuStreamBeginCaptureToGraph, , 12030, \
        (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, \
         size_t count, CUstreamCaptureMode mode), \
        (stream, graph, after, edges, count, mode), capture_begin) \
    HOOK_PTSZ_VIA(X, CAPTURES, AROUND, cuStreamEndCapture, , 10000, \
        (CUstream stream, CUgraph *graph), \
        (stream, graph), capture_end)

#define HOOKS_LAUNCH(X) \
    HOOK_PTSZ(X, LAUNCH, cuLaunchKernel, , 4000, \
        (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
         unsigned bz, unsigned shared, CUstream stream, void **params, void **extra), \
        (f, gx, gy, gz, bx, by, bz, shared, stream, params, extra), \
        attempt_packed(attempt_kernel(f, gx, gy, gz, bx, by, bz, shared, stream), extra)) \
    HOOK_PTSZ_VIA(X, CONFIGURES, LAUNCH, cuLaunchKernelEx, , 11060, \
        (const CUlaunchConfig *config, CUfunction f, void **params, void **extra), \
        (config, f, params, extra), attempt_packed(attempt_configured(config, f), extra)) \
    HOOK_PTSZ(X, LAUNCH, cuLaunchCooperativeKernel, , 9000, \
        (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
         unsigned bz, unsigned shared, CUstream stream, void **params), \
        (f, gx, gy, gz, bx, by, bz, shared, stream, params), \
        attempt_cooperative(attempt_kernel(f, gx, gy, gz, bx, by, bz, shared, stream))) \
    HOOK_ONE_VIA(X, LISTS, CALL, cuLaunchCooperativeKernelMultiDevice, , 9000, \
        (CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags), (list, count, flags), \
        launch_multi_device) \
    HOOK_ONE_VIA(X, QUEUES, LAUNCH, cuLaunchGridAsync, , 2000, \
        (CUfunction f, int width, int height, CUstream stream), (f, width, height, stream), \
        attempt_legacy(f, width, height, stream)) \
    HOOK_ONE_VIA(X, ONE_BLOCK, LAUNCH, cuLaunch, , 2000, (CUfunction f), (f), \
        attempt_legacy(f, 1, 1, NULL)) \
    HOOK_ONE_VIA(X, GRID, LAUNCH, cuLaunchGrid, , 2000, (CUfunction f, int width, int height), \
        (f, width, height), attempt_legacy(f, width, height, NULL)) \
    HOOK_PTSZ_VIA(X, RUNS_GRAPH, STREAM_CALL, cuGraphLaunch, , 10000, \
        (CUgraphExec graph, CUstream stream), (graph, stream), graphs_launch) \
    HOOK_PTSZ(X, WORK, cuMemBatchDecompressAsync, , 12060, \
        (CUmemDecompressParams *list, size_t count, unsigned flags, size_t *failed, \
         CUstream stream), \
        (list, count, flags, failed, stream), work_decompress(count, stream))

#define HOOKS_FILL_OF(X, bits, type) \
    HOOK_PTDS(X, WRITES, WORK, cuMemsetD##bits, _v2, 3020, \
        (CUdeviceptr to, type value, size_t count), (to, value, count), \
        work_fill(count * sizeof(type), NULL)) \
    HOOK_PTSZ(X, WORK, cuMemsetD##bits##Async, , 3020, \
        (CUdeviceptr to, type value, size_t count, CUstream stream), (to, value, count, stream), \
        work_fill(count * sizeof(type), stream)) \
    HOOK_PTDS(X, WRITES, WORK, cuMemsetD2D##bits, _v2, 3020, \
        (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height), \
        (to, pitch, value, width, height), work_fill(width * height * sizeof(type), NULL)) \
    HOOK_PTSZ(X, WORK, cuMemsetD2D##bits##Async, , 3020, \
        (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height, CUstream stream), \
        (to, pitch, value, width, height, stream), \
        work_fill(width * height * sizeof(type), stream))

#define HOOKS_FILL(X) \
    HOOKS_FILL_OF(X, 8, unsigned char) \
    HOOKS_FILL_OF(X, 16, unsigned short) \
    HOOKS_FILL_OF(X, 32, unsigned)

#define HOOKS_COPY(X) \
    HOOK_PTDS(X, COPIES, WORK, cuMemcpy, , 4000, (CUdeviceptr to, CUdeviceptr from, size_t bytes), \
        (to, from, bytes), work_copy(to, from, bytes, NULL)) \
    HOOK_PTSZ(X, WORK, cuMemcpyAsync, , 4000, \
        (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), \
        (to, from, bytes, stream), work_copy(to, from, bytes, stream)) \
    HOOK_PTDS(X, COPIES, WORK, cuMemcpyDtoD, _v2, 3020, \
        (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes), \
        work_copy(to, from, bytes, NULL)) \
    HOOK_PTSZ(X, WORK, cuMemcpyDtoDAsync, _v2, 3020, \
        (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), \
        (to, from, bytes, stream), work_copy(to, from, bytes, stream)) \
    HOOK_PTDS(X, COPIES, WORK, cuMemcpyPeer, , 4000, \
        (CUdeviceptr to, CUcontext to_ctx, CUdeviceptr from, CUcontext from_ctx, size_t bytes), \
        (to, to_ctx, from, from_ctx, bytes), work_copy(to, from, bytes, NULL)) \
    HOOK_PTSZ(X, WORK, cuMemcpyPeerAsync, , 4000, \
        (CUdeviceptr to, CUcontext to_ctx, CUdeviceptr from, CUcontext from_ctx, size_t bytes, \
         CUstream stream), \
        (to, to_ctx, from, from_ctx, bytes, stream), work_copy(to, from, bytes, stream)) \
    HOOK_PTDS(X, READS, WORK, cuMemcpyDtoA, _v2, 3020, \
        (CUarray to, size_t offset, CUdeviceptr from, size_t bytes), (to, offset, from, bytes), \
        work_copy_array(bytes)) \
    HOOK_PTDS(X, WRITES, WORK, cuMemcpyAtoD, _v2, 3020, \
        (CUdeviceptr to, CUarray from, size_t offset, size_t bytes), (to, from, offset, bytes), \
        work_copy_array(bytes)) \
    HOOK_PTDS(X, USES_ARRAYS, WORK, cuMemcpyAtoA, _v2, 3020, \
        (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes), \
        (to, to_offset, from, from_offset, bytes), work_copy_array(bytes)) \
    HOOK_PTDS(X, DESCRIBES, WORK, cuMemcpy2D, _v2, 3020, (const CUDA_MEMCPY2D *copy), (copy), \
        work_copy_2d(copy, NULL)) \
    HOOK_PTDS(X, DESCRIBES, WORK, cuMemcpy2DUnaligned, _v2, 3020, \
        (const CUDA_MEMCPY2D *copy), (copy), work_copy_2d(copy, NULL)) \
    HOOK_PTSZ(X, WORK, cuMemcpy2DAsync, _v2, 3020, (const CUDA_MEMCPY2D *copy, CUstream stream), \
        (copy, stream), work_copy_2d(copy, stream)) \
    HOOK_PTDS(X, DESCRIBES, WORK, cuMemcpy3D, _v2, 3020, (const CUDA_MEMCPY3D *copy), (copy), \
        work_copy_3d(copy, NULL)) \
    HOOK_PTSZ(X, WORK, cuMemcpy3DAsync, _v2, 3020, (const CUDA_MEMCPY3D *copy, CUstream stream), \
        (copy, stream), work_copy_3d(copy, stream)) \
    HOOK_PTDS(X, DESCRIBES, WORK, cuMemcpy3DPeer, , 4000, \
        (const CUDA_MEMCPY3D_PEER *copy), (copy), work_copy_3d_peer(copy, NULL)) \
    HOOK_PTSZ(X, WORK, cuMemcpy3DPeerAsync, , 4000, \
        (const CUDA_MEMCPY3D_PEER *copy, CUstream stream), (copy, stream), \
        work_copy_3d_peer(copy, stream)) \
    HOOK_PTSZ(X, WORK, cuMemcpyBatchAsync, , 12080, \
        (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, \
         CUmemcpyAttributes *attrs, size_t *attr_at, size_t attr_count, size_t *failed, \
         CUstream stream), \
        (to, from, sizes, count, attrs, attr_at, attr_count, failed, stream), \
        work_copy_batch(to, from, sizes, count, stream)) \
    HOOK_PTSZ(X, WORK, cuMemcpyBatchAsync, _v2, 13000, \
        (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, \
         CUmemcpyAttributes *attrs, size_t *attr_at, size_t attr_count, CUstream stream), \
        (to, from, sizes, count, attrs, attr_at, attr_count, stream), \
        work_copy_batch(to, from, sizes, count, stream)) \
    HOOK_PTSZ(X, WORK, cuMemcpy3DBatchAsync, , 12080, \
        (size_t count, CUDA_MEMCPY3D_BATCH_OP *list, size_t *failed, unsigned long long flags, \
         CUstream stream), \
        (count, list, failed, flags, stream), work_copy_3d_batch(list, count, stream)) \
    HOOK_PTSZ(X, WORK, cuMemcpy3DBatchAsync, _v2, 13000, \
        (size_t count, CUDA_MEMCPY3D_BATCH_OP *list, unsigned long long flags, CUstream stream), \
        (count, list, flags, stream), work_copy_3d_batch(list, count, stream)) \
    HOOK_PTSZ(X, WORK, cuMemcpyWithAttributesAsync, , 13020, \
        (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *attrs, \
         CUstream stream), \
        (to, from, bytes, attrs, stream), work_copy(to, from, bytes, stream)) \
    HOOK_PTSZ(X, WORK, cuMemcpy3DWithAttributesAsync, , 13020, \
        (CUDA_MEMCPY3D_BATCH_OP *list, unsigned long long flags, CUstream stream), \
        (list, flags, stream), work_copy_3d_batch(list, 1, stream))

/* These occupy a stream without being GPU time. The meter must know that a stream may be standing
 * still between two of its events. */
#define HOOKS_STALL(X) \
    HOOK_PTDS(X, WRITES, WORK, cuMemcpyHtoD, _v2, 3020, \
        (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes), work_transfer(bytes)) \
    HOOK_PTSZ(X, WORK, cuMemcpyHtoDAsync, _v2, 3020, \
        (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), \
        (to, from, bytes, stream), work_transfer(bytes)) \
    HOOK_PTDS(X, READS, SYNC, cuMemcpyDtoH, _v2, 3020, (void *to, CUdeviceptr from, size_t bytes), \
        (to, from, bytes), wait_copy(bytes)) \
    HOOK_PTSZ(X, WORK, cuMemcpyDtoHAsync, _v2, 3020, \
        (void *to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream), \
        work_transfer(bytes)) \
    HOOK_PTSZ(X, WORK, cuMemcpyHtoAAsync, _v2, 3020, \
        (CUarray to, size_t offset, const void *from, size_t bytes, CUstream stream), \
        (to, offset, from, bytes, stream), work_transfer(bytes)) \
    HOOK_PTSZ(X, WORK, cuMemcpyAtoHAsync, _v2, 3020, \
        (void *to, CUarray from, size_t offset, size_t bytes, CUstream stream), \
        (to, from, offset, bytes, stream), work_transfer(bytes)) \
    HOOK_PTSZ(X, WORK, cuMemPrefetchAsync, , 8000, \
        (CUdeviceptr address, size_t bytes, CUdevice to, CUstream stream), \
        (address, bytes, to, stream), work_stall()) \
    HOOK_PTSZ(X, WORK, cuMemPrefetchAsync, _v2, 12020, \
        (CUdeviceptr address, size_t bytes, CUmemLocation to, unsigned flags, CUstream stream), \
        (address, bytes, to, flags, stream), work_stall()) \
    HOOK_PTSZ(X, WORK, cuLaunchHostFunc, , 10000, (CUstream stream, CUhostFn call, void *data), \
        (stream, call, data), work_stall()) \
    HOOK_PTSZ(X, WORK, cuLaunchHostFunc, _v2, 13010, \
        (CUstream stream, CUhostFn call, void *data, unsigned mode), (stream, call, data, mode), \
        work_stall()) \
    HOOK_PTSZ_VIA(X, CALLS_BACK, WORK, cuStreamAddCallback, , 5000, \
        (CUstream stream, CUstreamCallback call, void *data, unsigned flags), \
        (stream, call, data, flags), work_stall()) \
    HOOK_PTSZ(X, WORK, cuStreamWaitEvent, , 3020, \
        (CUstream stream, CUevent event, unsigned flags), (stream, event, flags), work_stall()) \
    HOOK_ONE(X, WORK, cuCtxWaitEvent, , 12050, (CUcontext ctx, CUevent event), (ctx, event), \
        work_stall()) \
    HOOK_ONE(X, WORK, cuGreenCtxWaitEvent, , 12040, (CUgreenCtx green, CUevent event), \
        (green, event), work_stall()) \
    HOOK_PTSZ(X, WORK, cuStreamWaitValue32, _v2, 11070, \
        (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags), \
        (stream, address, value, flags), work_stall()) \
    HOOK_PTSZ(X, WORK, cuStreamWaitValue64, _v2, 11070, \
        (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags), \
        (stream, address, value, flags), work_stall()) \
    HOOK_PTSZ(X, WORK, cuStreamBatchMemOp, _v2, 11070, \
        (CUstream stream, unsigned count, CUstreamBatchMemOpParams *list, unsigned flags), \
        (stream, count, list, flags), work_stall()) \
    HOOK_PTSZ(X, WORK, cuWaitExternalSemaphoresAsync, , 10000, \
        (const CUexternalSemaphore *list, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params, \
         unsigned count, CUstream stream), \
        (list, params, count, stream), work_stall())

#define HOOKS_SYNC(X) \
    HOOK_ONE(X, SYNC, cuCtxSynchronize, , 2000, (void), (), wait_context(NULL)) \
    HOOK_ONE(X, SYNC, cuCtxSynchronize, _v2, 13000, (CUcontext ctx), (ctx), wait_context(ctx)) \
    HOOK_PTSZ_VIA(X, WAITS, SYNC, cuStreamSynchronize, , 2000, (CUstream stream), (stream), \
        wait_stream(stream)) \
    HOOK_PTSZ_VIA(X, POLLS, SYNC, cuStreamQuery, , 2000, (CUstream stream), (stream), \
        wait_poll(stream)) \
    HOOK_ONE(X, SYNC, cuEventSynchronize, , 2000, (CUevent event), (event), wait_event())

#define HOOKS(X) \
    HOOKS_ENTRY(X) HOOKS_LIFETIME(X) HOOKS_CAPTURE(X) HOOKS_MEMORY(X) HOOKS_LAUNCH(X) \
    HOOKS_FILL(X) HOOKS_COPY(X) HOOKS_STALL(X) HOOKS_SYNC(X) HOOKS_PARTITION(X) \
    HOOKS_DIAGNOSIS(X) HOOKS_ATTRIBUTES(X)

/* Functions that Tranche calls and does not intercept: X(need, symbol, params). A driver without a
 * REQUIRED one is too old. */
#define CALLS(X) \
    CALLS_MEMORY(X) CALLS_PARTITION(X) CALLS_DIAGNOSIS(X) CALLS_ATTRIBUTES(X) \
    X(REQUIRED, cuCtxGetCurrent, (CUcontext *ctx)) \
    X(REQUIRED, cuCtxGetDevice, (CUdevice *dev)) \
    X(REQUIRED, cuCtxPushCurrent_v2, (CUcontext ctx)) \
    X(REQUIRED, cuCtxPopCurrent_v2, (CUcontext *ctx)) \
    X(OPTIONAL, cuCtxFromGreenCtx, (CUcontext *ctx, CUgreenCtx green)) \
    X(REQUIRED, cuDeviceGetCount, (int *count)) \
    X(REQUIRED, cuDeviceGetUuid, (CUuuid *uuid, CUdevice dev)) \
    X(OPTIONAL, cuDeviceGetUuid_v2, (CUuuid *uuid, CUdevice dev)) \
    X(REQUIRED, cuDevicePrimaryCtxGetState, (CUdevice dev, unsigned *flags, int *active)) \
    X(REQUIRED, cuEventCreate, (CUevent *event, unsigned flags)) \
    X(REQUIRED, cuEventDestroy_v2, (CUevent event)) \
    X(REQUIRED, cuEventElapsedTime, (float *ms, CUevent from, CUevent to)) \
    X(REQUIRED, cuEventQuery, (CUevent event)) \
    X(REQUIRED, cuPointerGetAttributes, \
      (unsigned count, CUpointer_attribute *which, void **values, CUdeviceptr address)) \
    X(REQUIRED, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode))

// clang-format on

#endif

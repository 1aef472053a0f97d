/* The rows of driver/hooks.h for the functions that only a limit on SMs makes our business. With
 * the other rows, they are every function that takes a default stream and must not be given it. */
#ifndef TRANCHE_DRIVER_HOOKS_PARTITION_H
#define TRANCHE_DRIVER_HOOKS_PARTITION_H

// clang-format off

#define HOOKS_WRITE_VALUE(X, bits, suffix, since) \
    HOOK_PTSZ(X, PASS, cuStreamWriteValue##bits, suffix, since, \
        (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags), \
        (stream, address, value, flags), )

#define HOOKS_WAIT_VALUE(X, bits, since) \
    HOOK_PTSZ(X, PASS, cuStreamWaitValue##bits, , since, \
        (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags), \
        (stream, address, value, flags), )

#define HOOKS_PREFETCH_BATCH(X, base) \
    HOOK_PTSZ(X, PASS, base, , 13000, \
        (CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *to, size_t *to_at, \
         size_t to_count, unsigned long long flags, CUstream stream), \
        (addresses, sizes, count, to, to_at, to_count, flags, stream), )

#define HOOKS_GRAPHICS(X, base) \
    HOOK_PTSZ(X, PASS, base, , 3000, \
        (unsigned count, CUgraphicsResource *resources, CUstream stream), \
        (count, resources, stream), )

#define HOOKS_ORDERED(X) \
    HOOK_PTSZ(X, PASS, cuEventRecord, , 2000, (CUevent event, CUstream stream), (event, stream), ) \
    HOOK_PTSZ(X, PASS, cuEventRecordWithFlags, , 11010, \
        (CUevent event, CUstream stream, unsigned flags), (event, stream, flags), ) \
    HOOK_PTSZ(X, PASS, cuSignalExternalSemaphoresAsync, , 10000, \
        (const CUexternalSemaphore *list, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params, \
         unsigned count, CUstream stream), \
        (list, params, count, stream), ) \
    HOOKS_WRITE_VALUE(X, 32, , 8000) HOOKS_WRITE_VALUE(X, 32, _v2, 11070) \
    HOOKS_WRITE_VALUE(X, 64, , 9000) HOOKS_WRITE_VALUE(X, 64, _v2, 11070) \
    HOOKS_WAIT_VALUE(X, 32, 8000) HOOKS_WAIT_VALUE(X, 64, 9000) \
    HOOK_PTSZ(X, PASS, cuStreamBatchMemOp, , 8000, \
        (CUstream stream, unsigned count, CUstreamBatchMemOpParams *list, unsigned flags), \
        (stream, count, list, flags), ) \
    HOOK_PTSZ(X, PASS, cuStreamAttachMemAsync, , 6000, \
        (CUstream stream, CUdeviceptr address, size_t bytes, unsigned flags), \
        (stream, address, bytes, flags), ) \
    HOOKS_PREFETCH_BATCH(X, cuMemPrefetchBatchAsync) \
    HOOKS_PREFETCH_BATCH(X, cuMemDiscardAndPrefetchBatchAsync) \
    HOOK_PTSZ(X, PASS, cuMemDiscardBatchAsync, , 13000, \
        (CUdeviceptr *addresses, size_t *sizes, size_t count, unsigned long long flags, \
         CUstream stream), \
        (addresses, sizes, count, flags, stream), ) \
    HOOKS_GRAPHICS(X, cuGraphicsMapResources) HOOKS_GRAPHICS(X, cuGraphicsUnmapResources) \
    HOOK_PTDS(X, USES_ARRAYS, PASS, cuMemcpyHtoA, _v2, 3020, \
        (CUarray to, size_t offset, const void *from, size_t bytes), (to, offset, from, bytes), ) \
    HOOK_PTDS(X, USES_ARRAYS, PASS, cuMemcpyAtoH, _v2, 3020, \
        (void *to, CUarray from, size_t offset, size_t bytes), (to, from, offset, bytes), )

#define HOOKS_STREAM_STATE(X) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamIsCapturing, , 10000, \
        (CUstream stream, CUstreamCaptureStatus *status), (stream, status), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamGetCaptureInfo, , 10010, \
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id), (stream, status, id), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamGetCaptureInfo, _v2, 11030, \
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, \
         const CUgraphNode **after, size_t *count), \
        (stream, status, id, graph, after, count), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamGetCaptureInfo, _v3, 12030, \
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, \
         const CUgraphNode **after, const CUgraphEdgeData **edges, size_t *count), \
        (stream, status, id, graph, after, edges, count), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamUpdateCaptureDependencies, , 11030, \
        (CUstream stream, CUgraphNode *after, size_t count, unsigned flags), \
        (stream, after, count, flags), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamUpdateCaptureDependencies, _v2, 12030, \
        (CUstream stream, CUgraphNode *after, const CUgraphEdgeData *edges, size_t count, \
         unsigned flags), \
        (stream, after, edges, count, flags), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamGetAttribute, , 11000, \
        (CUstream stream, CUlaunchAttributeID which, CUlaunchAttributeValue *value), \
        (stream, which, value), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamSetAttribute, , 11000, \
        (CUstream stream, CUlaunchAttributeID which, const CUlaunchAttributeValue *value), \
        (stream, which, value), ) \
    HOOK_PTSZ_VIA(X, NAMES_TWO, PASS, cuStreamCopyAttributes, , 11000, \
        (CUstream stream, CUstream other), (stream, other), ) \
    HOOK_PTSZ_VIA(X, TELLS_FLAGS, PASS, cuStreamGetFlags, , 5050, \
        (CUstream stream, unsigned *flags), (stream, flags), ) \
    HOOK_PTSZ_VIA(X, DIRECT, CALL, cuStreamGetCtx, , 9020, (CUstream stream, CUcontext *ctx), \
        (stream, ctx), green_stream_context) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamGetCtx, _v2, 12050, \
        (CUstream stream, CUcontext *ctx, CUgreenCtx *green), (stream, ctx, green), )

#define HOOKS_TRANSFER_NODE(X, what, type) \
    HOOK_ONE_VIA(X, NAMES_CONTEXT, PASS, cuGraphAdd##what##Node, , 10000, \
        (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, \
         const type *params, CUcontext ctx), \
        (node, graph, after, count, params, ctx), ) \
    HOOK_ONE_VIA(X, INSIDE, PASS, cuGraph##what##NodeSetParams, , 10000, \
        (CUgraphNode node, const type *params), (node, params), ) \
    HOOK_ONE_VIA(X, NAMES_CONTEXT, PASS, cuGraphExec##what##NodeSetParams, , 10020, \
        (CUgraphExec exec, CUgraphNode node, const type *params, CUcontext ctx), \
        (exec, node, params, ctx), )

/* The driver wants a conditional node and all that is in it to be of one context. */
#define HOOKS_OTHER_NODES(X) \
    HOOKS_TRANSFER_NODE(X, Memcpy, CUDA_MEMCPY3D) \
    HOOKS_TRANSFER_NODE(X, Memset, CUDA_MEMSET_NODE_PARAMS) \
    HOOK_ONE_VIA(X, NAMES_CONTEXT, PASS, cuGraphConditionalHandleCreate, , 12030, \
        (CUgraphConditionalHandle *handle, CUgraph graph, CUcontext ctx, unsigned first_value, \
         unsigned flags), \
        (handle, graph, ctx, first_value, flags), )

/* These tell a program how many SMs it has. */
#define HOOKS_SIZES(X) \
    HOOK_ONE_VIA(X, COUNTS, PASS, cuDeviceGetAttribute, , 2000, \
        (int *value, CUdevice_attribute which, CUdevice dev), (value, which, dev), ) \
    HOOK_ONE_VIA(X, DEVICE_RESOURCE, PASS, cuDeviceGetDevResource, , 12040, \
        (CUdevice dev, CUdevResource *resource, CUdevResourceType type), (dev, resource, type), ) \
    HOOK_ONE_VIA(X, NAMES_CONTEXT, PASS, cuCtxGetDevResource, , 12040, \
        (CUcontext ctx, CUdevResource *resource, CUdevResourceType type), (ctx, resource, type), ) \
    HOOK_PTSZ_VIA(X, NAMES, PASS, cuStreamGetDevResource, , 13010, \
        (CUstream stream, CUdevResource *resource, CUdevResourceType type), \
        (stream, resource, type), ) \
    HOOK_ONE_VIA(X, NAMES, PASS, cuStreamGetGreenCtx, , 12040, \
        (CUstream stream, CUgreenCtx *green), (stream, green), )

#define HOOKS_PARTITION(X) \
    HOOKS_ORDERED(X) HOOKS_STREAM_STATE(X) HOOKS_OTHER_NODES(X) HOOKS_SIZES(X) \
    HOOK_ONE_VIA(X, ATTACHES, PASS, cuCtxAttach, , 2000, (CUcontext *ctx, unsigned flags), \
        (ctx, flags), )

#define CALLS_PARTITION(X) \
    X(OPTIONAL, cuDevResourceGenerateDesc, \
      (CUdevResourceDesc *description, CUdevResource *resources, unsigned count)) \
    X(OPTIONAL, cuDevSmResourceSplitByCount, \
      (CUdevResource *groups, unsigned *count, const CUdevResource *whole, CUdevResource *rest, \
       unsigned flags, unsigned least_sms)) \
    X(OPTIONAL, cuDevicePrimaryCtxSetFlags_v2, (CUdevice dev, unsigned flags))

// clang-format on

#endif

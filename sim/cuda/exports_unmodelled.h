/* The rows of exports.h for functions that the library hooks and the simulator only refuses. */
#ifndef TRANCHE_SIM_CUDA_EXPORTS_UNMODELLED_H
#define TRANCHE_SIM_CUDA_EXPORTS_UNMODELLED_H

// clang-format off

#define LACKED(X, base, suffix, since, ...) \
    ONE(X, base, suffix, since, INIT, (__VA_ARGS__), UNMODELLED)
#define LACKED_PTSZ(X, base, suffix, since, ...) \
    PTSZ(X, base, suffix, since, INIT, (__VA_ARGS__), UNMODELLED)

#define LACKED_OLD_WORD(X, bits, since) \
    LACKED_PTSZ(X, cuStreamWaitValue##bits, , since, \
        CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags) \
    LACKED_PTSZ(X, cuStreamWriteValue##bits, , since, \
        CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags)

#define LACKED_BATCH(X, suffix, since) \
    LACKED_PTSZ(X, cuStreamBatchMemOp, suffix, since, \
        CUstream stream, unsigned count, CUstreamBatchMemOpParams *list, unsigned flags)

#define LACKED_PREFETCH(X, base) \
    LACKED_PTSZ(X, base, , 13000, CUdeviceptr *addresses, size_t *sizes, size_t count, \
        CUmemLocation *to, size_t *to_at, size_t to_count, unsigned long long flags, \
        CUstream stream)

#define LACKED_GRAPHICS(X, base) \
    LACKED_PTSZ(X, base, , 3000, unsigned count, CUgraphicsResource *resources, CUstream stream)

#define LACKED_NODE(X, what, type) \
    LACKED(X, cuGraphAdd##what##Node, , 10000, CUgraphNode *node, CUgraph graph, \
        const CUgraphNode *after, size_t count, const type *params, CUcontext ctx) \
    LACKED(X, cuGraph##what##NodeSetParams, , 10000, CUgraphNode node, const type *params) \
    LACKED(X, cuGraphExec##what##NodeSetParams, , 10020, \
        CUgraphExec exec, CUgraphNode node, const type *params, CUcontext ctx)

#define LACKED_CLUSTERS(X, base) \
    LACKED(X, base, , 11070, int *answer, CUfunction f, const CUlaunchConfig *config)

#define EXPORTS_UNMODELLED(X) \
    LACKED_OLD_WORD(X, 32, 8000) LACKED_OLD_WORD(X, 64, 9000) \
    LACKED_BATCH(X, , 8000) LACKED_BATCH(X, _v2, 11070) \
    LACKED_PTSZ(X, cuWaitExternalSemaphoresAsync, , 10000, const CUexternalSemaphore *list, \
        const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params, unsigned count, CUstream stream) \
    LACKED_PTSZ(X, cuSignalExternalSemaphoresAsync, , 10000, const CUexternalSemaphore *list, \
        const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params, unsigned count, CUstream stream) \
    LACKED_GRAPHICS(X, cuGraphicsMapResources) LACKED_GRAPHICS(X, cuGraphicsUnmapResources) \
    LACKED_PTSZ(X, cuStreamAttachMemAsync, , 6000, \
        CUstream stream, CUdeviceptr address, size_t bytes, unsigned flags) \
    LACKED_PREFETCH(X, cuMemPrefetchBatchAsync) \
    LACKED_PREFETCH(X, cuMemDiscardAndPrefetchBatchAsync) \
    LACKED_PTSZ(X, cuMemDiscardBatchAsync, , 13000, CUdeviceptr *addresses, size_t *sizes, \
        size_t count, unsigned long long flags, CUstream stream) \
    LACKED_PTSZ(X, cuMemBatchDecompressAsync, , 12060, CUmemDecompressParams *list, size_t count, \
        unsigned flags, size_t *failed, CUstream stream) \
    LACKED_PTSZ(X, cuStreamUpdateCaptureDependencies, , 11030, \
        CUstream stream, CUgraphNode *after, size_t count, unsigned flags) \
    LACKED_PTSZ(X, cuStreamUpdateCaptureDependencies, _v2, 12030, CUstream stream, \
        CUgraphNode *after, const CUgraphEdgeData *edges, size_t count, unsigned flags) \
    LACKED_PTSZ(X, cuStreamGetAttribute, , 11000, \
        CUstream stream, CUlaunchAttributeID which, CUlaunchAttributeValue *value) \
    LACKED_PTSZ(X, cuStreamSetAttribute, , 11000, \
        CUstream stream, CUlaunchAttributeID which, const CUlaunchAttributeValue *value) \
    LACKED_PTSZ(X, cuStreamCopyAttributes, , 11000, CUstream stream, CUstream other) \
    LACKED_NODE(X, Memcpy, CUDA_MEMCPY3D) LACKED_NODE(X, Memset, CUDA_MEMSET_NODE_PARAMS) \
    LACKED(X, cuGraphConditionalHandleCreate, , 12030, CUgraphConditionalHandle *handle, \
        CUgraph graph, CUcontext ctx, unsigned first_value, unsigned flags) \
    LACKED(X, cuGraphKernelNodeCopyAttributes, , 11000, CUgraphNode node, CUgraphNode other) \
    LACKED_CLUSTERS(X, cuOccupancyMaxActiveClusters)

// clang-format on

#endif

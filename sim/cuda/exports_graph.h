/* The graph rows of the table in exports.h. */
#ifndef TRANCHE_SIM_CUDA_EXPORTS_GRAPH_H
#define TRANCHE_SIM_CUDA_EXPORTS_GRAPH_H

// clang-format off

#define EXPORTS_CAPTURE(X) \
    PTSZ(X, cuStreamBeginCapture, , 10000, INIT, (CUstream stream), \
        IN(stream, capture_begin(on, CU_STREAM_CAPTURE_MODE_GLOBAL))) \
    PTSZ(X, cuStreamBeginCapture, _v2, 10010, INIT, (CUstream stream, CUstreamCaptureMode mode), \
        IN(stream, capture_begin(on, mode))) \
    PTSZ(X, cuStreamBeginCaptureToGraph, , 12030, INIT, \
        (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, \
         size_t count, CUstreamCaptureMode mode), \
        IN(stream, capture_begin_to_graph(on, graph, count, mode))) \
    PTSZ(X, cuStreamEndCapture, , 10000, INIT, (CUstream stream, CUgraph *graph), \
        IN(stream, capture_end(on, graph))) \
    PTSZ(X, cuStreamIsCapturing, , 10000, INIT, (CUstream stream, CUstreamCaptureStatus *status), \
        IN(stream, capture_status(on, status, NULL, NULL))) \
    PTSZ(X, cuStreamGetCaptureInfo, , 10010, INIT, \
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id), \
        IN(stream, capture_status(on, status, id, NULL))) \
    PTSZ(X, cuStreamGetCaptureInfo, _v2, 11030, INIT, \
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, \
         const CUgraphNode **after, size_t *count), \
        after || count ? UNMODELLED : IN(stream, capture_status(on, status, id, graph))) \
    PTSZ(X, cuStreamGetCaptureInfo, _v3, 12030, INIT, \
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, \
         const CUgraphNode **after, const CUgraphEdgeData **edges, size_t *count), \
        after || count ? UNMODELLED : IN(stream, capture_status(on, status, id, graph))) \
    ONE(X, cuThreadExchangeStreamCaptureMode, , 10010, INIT, (CUstreamCaptureMode *mode), \
        capture_exchange_mode(mode))

/* A cuGraphAdd…Node. The rest are its last parameters. */
#define ADD(X, base, suffix, since, result, ...) \
    ONE(X, base, suffix, since, INIT, \
        (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, __VA_ARGS__), result)
#define ADDITION ((struct addition){node, graph, after, count})

#define EXPORTS_GRAPH(X) \
    ONE(X, cuGraphCreate, , 10000, INIT, (CUgraph *graph, unsigned flags), \
        graph_create(graph, flags)) \
    ONE(X, cuGraphDestroy, , 10000, INIT, (CUgraph graph), graph_destroy(graph)) \
    ADD(X, cuGraphAddEmptyNode, , 10000, node_add_empty(ADDITION), size_t count) \
    ADD(X, cuGraphAddKernelNode, , 10000, node_add_kernel(ADDITION, KERNEL_PARAMS(params)), \
        size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params) \
    ADD(X, cuGraphAddKernelNode, _v2, 12000, node_add_kernel(ADDITION, KERNEL_PARAMS(params)), \
        size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *params) \
    ADD(X, cuGraphAddNode, , 12020, node_add_any(ADDITION, params), \
        size_t count, CUgraphNodeParams *params) \
    ADD(X, cuGraphAddNode, _v2, 12030, edges ? UNMODELLED : node_add_any(ADDITION, params), \
        const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params) \
    ONE(X, cuGraphKernelNodeSetParams, , 10000, INIT, \
        (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params), \
        node_set_kernel(node, KERNEL_PARAMS(params))) \
    ONE(X, cuGraphKernelNodeSetParams, _v2, 12000, INIT, \
        (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params), \
        node_set_kernel(node, KERNEL_PARAMS(params))) \
    ONE(X, cuGraphNodeSetParams, , 12020, INIT, (CUgraphNode node, CUgraphNodeParams *params), \
        node_set_any(node, params)) \
    ADD(X, cuGraphAddChildGraphNode, , 10000, node_add_child(ADDITION, child), \
        size_t count, CUgraph child) \
    ADD(X, cuGraphAddMemAllocNode, , 11040, node_add_allocation(ADDITION, params), \
        size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params) \
    ADD(X, cuGraphAddMemFreeNode, , 11040, node_add_free(ADDITION, address), \
        size_t count, CUdeviceptr address) \
    ONE(X, cuGraphGetNodes, , 10000, INIT, (CUgraph graph, CUgraphNode *nodes, size_t *count), \
        node_list(graph, nodes, count)) \
    ONE(X, cuGraphNodeGetType, , 10000, INIT, (CUgraphNode node, CUgraphNodeType *type), \
        node_type(node, type)) \
    ONE(X, cuGraphKernelNodeGetParams, , 10000, INIT, \
        (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params), \
        node_kernel(node, KERNEL_PARAMS(params))) \
    ONE(X, cuGraphKernelNodeGetParams, _v2, 12000, INIT, \
        (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *params), \
        node_kernel(node, KERNEL_PARAMS(params))) \
    ONE(X, cuGraphKernelNodeGetAttribute, , 11000, INIT, \
        (CUgraphNode node, CUlaunchAttributeID which, CUlaunchAttributeValue *value), \
        node_get_attribute(node, which, value)) \
    ONE(X, cuGraphKernelNodeSetAttribute, , 11000, INIT, \
        (CUgraphNode node, CUlaunchAttributeID which, const CUlaunchAttributeValue *value), \
        node_set_attribute(node, which, value)) \
    ONE(X, cuGraphChildGraphNodeGetGraph, , 10000, INIT, (CUgraphNode node, CUgraph *child), \
        node_child(node, child)) \
    ONE(X, cuGraphMemAllocNodeGetParams, , 11040, INIT, \
        (CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params), node_allocation(node, params)) \
    ONE(X, cuGraphMemFreeNodeGetParams, , 11040, INIT, (CUgraphNode node, CUdeviceptr *address), \
        node_freed_address(node, address)) \
    ONE(X, cuDeviceGraphMemTrim, , 11040, INIT, (CUdevice dev), arena_trim(dev)) \
    ONE(X, cuDeviceGetGraphMemAttribute, , 11040, INIT, \
        (CUdevice dev, int attribute, void *value), arena_get_attribute(dev, attribute, value)) \
    ONE(X, cuDeviceSetGraphMemAttribute, , 11040, INIT, \
        (CUdevice dev, int attribute, void *value), arena_set_attribute(dev, attribute, value))

#define EXPORTS_EXECUTABLE(X) \
    ONE(X, cuGraphInstantiate, , 10000, CONTEXT, \
        (CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log, size_t log_bytes), \
        executable_create(exec, graph, 0)) \
    ONE(X, cuGraphInstantiate, _v2, 11000, CONTEXT, \
        (CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log, size_t log_bytes), \
        executable_create(exec, graph, 0)) \
    ONE(X, cuGraphInstantiateWithFlags, , 11040, CONTEXT, \
        (CUgraphExec *exec, CUgraph graph, unsigned long long flags), \
        executable_create(exec, graph, flags)) \
    PTSZ(X, cuGraphInstantiateWithParams, , 12000, CONTEXT, \
        (CUgraphExec *exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params), \
        executable_create_with(exec, graph, params)) \
    ONE(X, cuGraphExecDestroy, , 10000, INIT, (CUgraphExec exec), executable_destroy(exec)) \
    PTSZ(X, cuGraphUpload, , 11010, INIT, (CUgraphExec exec, CUstream stream), \
        ON(stream, executable_upload(on, exec))) \
    PTSZ(X, cuGraphLaunch, , 10000, INIT, (CUgraphExec exec, CUstream stream), \
        ON(stream, executable_launch(on, exec))) \
    ONE(X, cuGraphExecUpdate, , 10020, INIT, \
        (CUgraphExec exec, CUgraph graph, CUgraphNode *failed, CUgraphExecUpdateResult *outcome), \
        executable_update(exec, graph, failed, outcome)) \
    ONE(X, cuGraphExecUpdate, _v2, 12000, INIT, \
        (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info), \
        executable_update_with(exec, graph, info)) \
    ONE(X, cuGraphExecKernelNodeSetParams, , 10010, INIT, \
        (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params), \
        executable_set_kernel(exec, node, KERNEL_PARAMS(params))) \
    ONE(X, cuGraphExecKernelNodeSetParams, _v2, 12000, INIT, \
        (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params), \
        executable_set_kernel(exec, node, KERNEL_PARAMS(params))) \
    ONE(X, cuGraphExecChildGraphNodeSetParams, , 11010, INIT, \
        (CUgraphExec exec, CUgraphNode node, CUgraph child), \
        executable_set_child(exec, node, child)) \
    ONE(X, cuGraphExecNodeSetParams, , 12020, INIT, \
        (CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params), \
        executable_set_node(exec, node, params))

// clang-format on

#endif

/* The rows of driver/hooks.h for the functions that take, return or report memory. */
#ifndef TRANCHE_DRIVER_HOOKS_MEMORY_H
#define TRANCHE_DRIVER_HOOKS_MEMORY_H

// clang-format off

#define HOOKS_PLAIN(X) \
    HOOK_ONE(X, CALL, cuMemAlloc, _v2, 3020, (CUdeviceptr *address, size_t bytes), \
        (address, bytes), plain_alloc) \
    HOOK_ONE(X, CALL, cuMemAllocPitch, _v2, 3020, \
        (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element), \
        (address, pitch, width, height, element), plain_alloc_pitch) \
    HOOK_ONE(X, CALL, cuMemAllocManaged, , 6000, \
        (CUdeviceptr *address, size_t bytes, unsigned flags), (address, bytes, flags), \
        plain_alloc_managed) \
    HOOK_ONE(X, CALL, cuMemFree, _v2, 3020, (CUdeviceptr address), (address), frees_now) \
    HOOK_ONE(X, NOTE, cuMemGetInfo, _v2, 3020, (size_t *free_bytes, size_t *total_bytes), \
        (free_bytes, total_bytes), memory_show_info(free_bytes, total_bytes)) \
    HOOK_ONE(X, NOTE, cuDeviceTotalMem, _v2, 3020, (size_t *bytes, CUdevice dev), (bytes, dev), \
        memory_show_total(bytes, dev))

#define HOOKS_POOLS(X) \
    HOOK_PTSZ(X, STREAM_CALL, cuMemAllocAsync, , 11020, \
        (CUdeviceptr *address, size_t bytes, CUstream stream), (address, bytes, stream), \
        pooled_alloc) \
    HOOK_PTSZ(X, STREAM_CALL, cuMemAllocFromPoolAsync, , 11020, \
        (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream), \
        (address, bytes, pool, stream), pooled_alloc_from) \
    HOOK_PTSZ(X, STREAM_CALL, cuMemFreeAsync, , 11020, (CUdeviceptr address, CUstream stream), \
        (address, stream), frees_in_stream) \
    HOOK_ONE(X, NOTE, cuMemPoolCreate, , 11020, (CUmemoryPool *pool, const CUmemPoolProps *props), \
        (pool, props), pools_created(*pool, props->location, props->allocType)) \
    HOOK_ONE(X, NOTE, cuMemGetDefaultMemPool, , 13000, \
        (CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type), \
        (pool, location, type), pools_created(*pool, *location, type)) \
    HOOK_ONE(X, NOTE, cuMemGetMemPool, , 13000, \
        (CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type), \
        (pool, location, type), pools_created(*pool, *location, type)) \
    HOOK_ONE(X, NOTE, cuDeviceSetMemPool, , 11020, (CUdevice dev, CUmemoryPool pool), (dev, pool), \
        pools_changed()) \
    HOOK_ONE(X, NOTE, cuMemSetMemPool, , 13000, \
        (CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool), \
        (location, type, pool), pools_changed()) \
    HOOK_ONE(X, NOTE, cuMemPoolTrimTo, , 11020, (CUmemoryPool pool, size_t keep_bytes), \
        (pool, keep_bytes), memory_refresh()) \
    HOOK_ONE(X, CALL, cuMemPoolDestroy, , 11020, (CUmemoryPool pool), (pool), pools_destroy)

#define HOOKS_VIRTUAL(X) \
    HOOK_ONE(X, CALL, cuMemCreate, , 10020, \
        (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *prop, \
         unsigned long long flags), \
        (handle, bytes, prop, flags), virtual_create) \
    HOOK_ONE(X, CALL, cuMemRelease, , 10020, (CUmemGenericAllocationHandle handle), (handle), \
        virtual_release) \
    HOOK_ONE(X, NOTE, cuMemRetainAllocationHandle, , 11000, \
        (CUmemGenericAllocationHandle *handle, void *address), (handle, address), \
        virtual_retained(*handle)) \
    HOOK_ONE(X, CALL, cuMemMap, , 10020, \
        (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, \
         unsigned long long flags), \
        (address, bytes, offset, handle, flags), virtual_map) \
    HOOK_ONE(X, CALL, cuMemUnmap, , 10020, (CUdeviceptr address, size_t bytes), (address, bytes), \
        virtual_unmap) \
    HOOK_PTSZ(X, NOTE, cuMemMapArrayAsync, , 11010, \
        (CUarrayMapInfo *list, unsigned count, CUstream stream), (list, count, stream), \
        virtual_mapped_arrays(list, count)) \
    HOOK_ONE(X, NOTE, cuMemExportToShareableHandle, , 10020, \
        (void *out, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type, \
         unsigned long long flags), \
        (out, handle, type, flags), virtual_exported(handle, out, type)) \
    HOOK_ONE(X, NOTE, cuMemImportFromShareableHandle, , 10020, \
        (CUmemGenericAllocationHandle *handle, void *shared, CUmemAllocationHandleType type), \
        (handle, shared, type), virtual_imported(*handle, shared, type))

#define HOOKS_IPC_OPEN(X, suffix, since) \
    HOOK_ONE(X, CALL, cuIpcOpenMemHandle, suffix, since, \
        (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), (address, handle, flags), \
        immovable_open)

/* These take no memory, and tie it to the card. */
#define HOOKS_SHARING(X) \
    HOOK_ONE(X, CALL, cuIpcGetMemHandle, , 4010, (CUipcMemHandle *handle, CUdeviceptr address), \
        (handle, address), immovable_export) \
    HOOKS_IPC_OPEN(X, , 4010) HOOKS_IPC_OPEN(X, _v2, 11000) \
    HOOK_ONE(X, NOTE, cuIpcCloseMemHandle, , 4010, (CUdeviceptr address), (address), \
        immovable_closed(address)) \
    HOOK_ONE(X, CALL, cuMemPoolExportToShareableHandle, , 11020, \
        (void *out, CUmemoryPool pool, CUmemAllocationHandleType type, unsigned long long flags), \
        (out, pool, type, flags), immovable_export_pool) \
    HOOK_ONE(X, CALL, cuMemPoolImportFromShareableHandle, , 11020, \
        (CUmemoryPool *pool, void *shared, CUmemAllocationHandleType type, \
         unsigned long long flags), \
        (pool, shared, type, flags), immovable_import_pool)

#define HOOKS_ARRAYS(X) \
    HOOK_ONE(X, CALL, cuArrayCreate, _v2, 3020, \
        (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape), (array, shape), arrays_create) \
    HOOK_ONE(X, CALL, cuArray3DCreate, _v2, 3020, \
        (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape), arrays_create_3d) \
    HOOK_ONE(X, CALL, cuMipmappedArrayCreate, , 5000, \
        (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels), \
        (array, shape, levels), arrays_create_mipmap) \
    HOOK_ONE(X, CALL, cuArrayDestroy, , 2000, (CUarray array), (array), arrays_destroy) \
    HOOK_ONE(X, CALL, cuMipmappedArrayDestroy, , 5000, (CUmipmappedArray array), (array), \
        arrays_destroy_mipmap)

#define HOOKS_GRAPHS(X) \
    HOOK_ONE(X, CALL, cuGraphInstantiate, , 10000, \
        (CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log, size_t log_bytes), \
        (exec, graph, failed, log, log_bytes), graphs_instantiate) \
    HOOK_ONE(X, CALL, cuGraphInstantiate, _v2, 11000, \
        (CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log, size_t log_bytes), \
        (exec, graph, failed, log, log_bytes), graphs_instantiate) \
    HOOK_ONE(X, CALL, cuGraphInstantiateWithFlags, , 11040, \
        (CUgraphExec *exec, CUgraph graph, unsigned long long flags), (exec, graph, flags), \
        graphs_instantiate_with_flags) \
    HOOK_PTSZ_VIA(X, UPLOADS, STREAM_CALL, cuGraphInstantiateWithParams, , 12000, \
        (CUgraphExec *exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params), \
        (exec, graph, params), graphs_instantiate_with_params) \
    HOOK_ONE(X, CALL, cuGraphExecUpdate, , 10020, \
        (CUgraphExec exec, CUgraph graph, CUgraphNode *failed, CUgraphExecUpdateResult *outcome), \
        (exec, graph, failed, outcome), graphs_update_v1) \
    HOOK_ONE(X, CALL, cuGraphExecUpdate, _v2, 12000, \
        (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *outcome), \
        (exec, graph, outcome), graphs_update_v2) \
    HOOK_ONE_VIA(X, SETS_NODE, CALL, cuGraphExecKernelNodeSetParams, , 10010, \
        (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params), \
        (exec, node, params), graphs_set_kernel_v1) \
    HOOK_ONE_VIA(X, SETS_NODE, CALL, cuGraphExecKernelNodeSetParams, _v2, 12000, \
        (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params), \
        (exec, node, params), graphs_set_kernel_v2) \
    HOOK_ONE(X, CALL, cuGraphExecChildGraphNodeSetParams, , 11010, \
        (CUgraphExec exec, CUgraphNode node, CUgraph child), (exec, node, child), \
        graphs_set_child) \
    HOOK_ONE_VIA(X, SETS_NODE, CALL, cuGraphExecNodeSetParams, , 12020, \
        (CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params), (exec, node, params), \
        graphs_set_node) \
    HOOK_PTSZ_VIA(X, RUNS_GRAPH, STREAM_CALL, cuGraphUpload, , 11010, \
        (CUgraphExec exec, CUstream stream), (exec, stream), graphs_upload) \
    HOOK_ONE(X, CALL, cuGraphExecDestroy, , 10000, (CUgraphExec exec), (exec), graphs_destroy) \
    HOOK_ONE(X, AROUND, cuDeviceGraphMemTrim, , 11040, (CUdevice dev), (dev), graph_memory_trim)

/* These load a kernel that has not been used yet. */
#define HOOKS_NODES_OF(X, suffix, since, type, how) \
    HOOK_ONE_VIA(X, SETS_NODE, NODE, cuGraphAddKernelNode, suffix, since, \
        (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, \
         const type *params), \
        (node, graph, after, count, params), how(params)) \
    HOOK_ONE_VIA(X, SETS_NODE, NODE, cuGraphKernelNodeSetParams, suffix, since, \
        (CUgraphNode node, const type *params), (node, params), how(params))

#define HOOKS_NODES(X) \
    HOOKS_NODES_OF(X, , 10000, CUDA_KERNEL_NODE_PARAMS_v1, code_preload_node_v1) \
    HOOKS_NODES_OF(X, _v2, 12000, CUDA_KERNEL_NODE_PARAMS_v2, code_preload_node_v2) \
    HOOK_ONE_VIA(X, SETS_NODE, NODE, cuGraphAddNode, , 12020, \
        (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, \
         CUgraphNodeParams *params), \
        (node, graph, after, count, params), code_preload_node(params)) \
    HOOK_ONE_VIA(X, SETS_NODE, NODE, cuGraphAddNode, _v2, 12030, \
        (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, \
         size_t count, CUgraphNodeParams *params), \
        (node, graph, after, edges, count, params), code_preload_node(params)) \
    HOOK_ONE_VIA(X, SETS_NODE, NODE, cuGraphNodeSetParams, , 12020, \
        (CUgraphNode node, CUgraphNodeParams *params), (node, params), code_preload_node(params))

#define HOOKS_LIBRARY_LOAD(X, base, source_type, image, path) \
    HOOK_ONE(X, INTAKE, base, , 12000, \
        (CUlibrary *library, source_type source, CUjit_option *jit, void **jit_values, \
         unsigned jit_count, CUlibraryOption *options, void **values, unsigned count), \
        (library, source, jit, jit_values, jit_count, options, values, count), \
        intake_with_options(intake_library(library, image, path), options, values, count))

#define HOOKS_CODE(X) \
    HOOK_ONE(X, CALL, cuCtxSetLimit, , 3010, (CUlimit limit, size_t value), (limit, value), \
        limits_set) \
    HOOK_ONE(X, INTAKE, cuModuleLoad, , 2000, (CUmodule *module, const char *path), \
        (module, path), intake_module(module, NULL, path)) \
    HOOK_ONE(X, INTAKE, cuModuleLoadData, , 2000, (CUmodule *module, const void *image), \
        (module, image), intake_module(module, image, NULL)) \
    HOOK_ONE(X, INTAKE, cuModuleLoadDataEx, , 2010, \
        (CUmodule *module, const void *image, unsigned count, CUjit_option *options, \
         void **values), \
        (module, image, count, options, values), intake_module(module, image, NULL)) \
    HOOK_ONE(X, INTAKE, cuModuleLoadFatBinary, , 2000, (CUmodule *module, const void *image), \
        (module, image), intake_module(module, image, NULL)) \
    HOOK_ONE(X, INTAKE, cuModuleUnload, , 2000, (CUmodule module), (module), \
        intake_unload_module(module)) \
    HOOK_ONE(X, INTAKE, cuModuleGetFunction, , 2000, \
        (CUfunction *f, CUmodule module, const char *name), (f, module, name), \
        intake_function(f, module, name)) \
    HOOK_ONE(X, INTAKE, cuModuleGetGlobal, _v2, 3020, \
        (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name), \
        (address, bytes, module, name), intake_lookup(module, name)) \
    HOOK_ONE(X, INTAKE, cuFuncLoad, , 12040, (CUfunction f), (f), intake_lookup(f, "")) \
    HOOKS_LIBRARY_LOAD(X, cuLibraryLoadData, const void *, source, NULL) \
    HOOKS_LIBRARY_LOAD(X, cuLibraryLoadFromFile, const char *, NULL, source) \
    HOOK_ONE(X, INTAKE, cuLibraryUnload, , 12000, (CUlibrary library), (library), \
        intake_unload_library(library)) \
    HOOK_ONE(X, INTAKE, cuLibraryGetModule, , 12000, (CUmodule *module, CUlibrary library), \
        (module, library), intake_in_library(library, "")) \
    HOOK_ONE(X, INTAKE, cuLibraryGetGlobal, , 12000, \
        (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name), \
        (address, bytes, library, name), intake_in_library(library, name)) \
    HOOK_ONE(X, INTAKE, cuLibraryGetManaged, , 12000, \
        (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name), \
        (address, bytes, library, name), intake_in_library(library, name)) \
    HOOK_ONE(X, INTAKE, cuLibraryGetUnifiedFunction, , 12000, \
        (void **function, CUlibrary library, const char *name), (function, library, name), \
        intake_in_library(library, name)) \
    HOOK_ONE(X, INTAKE, cuKernelGetFunction, , 12000, (CUfunction *f, CUkernel kernel), \
        (f, kernel), intake_kernel(f, kernel))

#define HOOKS_MEMORY(X) \
    HOOKS_PLAIN(X) HOOKS_POOLS(X) HOOKS_VIRTUAL(X) HOOKS_ARRAYS(X) HOOKS_GRAPHS(X) \
    HOOKS_NODES(X) HOOKS_CODE(X) HOOKS_SHARING(X)

/* Those for graph memory are called only once a graph has nodes that allocate. */
#define CALLS_MEMORY(X) \
    X(OPTIONAL, cuArrayGetMemoryRequirements, \
      (CUDA_ARRAY_MEMORY_REQUIREMENTS *needs, CUarray array, CUdevice dev)) \
    X(REQUIRED, cuCtxGetApiVersion, (CUcontext ctx, unsigned *version)) \
    X(REQUIRED, cuCtxGetLimit, (size_t *value, CUlimit limit)) \
    X(OPTIONAL, cuCtxRecordEvent, (CUcontext ctx, CUevent event)) \
    X(REQUIRED, cuDeviceGetDefaultMemPool, (CUmemoryPool *pool, CUdevice dev)) \
    X(OPTIONAL, cuDeviceGetGraphMemAttribute, \
      (CUdevice dev, CUgraphMem_attribute which, void *value)) \
    X(REQUIRED, cuDeviceGetMemPool, (CUmemoryPool *pool, CUdevice dev)) \
    X(OPTIONAL, cuFuncIsLoaded, (CUfunctionLoadingState *state, CUfunction f)) \
    X(REQUIRED, cuGraphChildGraphNodeGetGraph, (CUgraphNode node, CUgraph *graph)) \
    X(REQUIRED, cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count)) \
    X(REQUIRED, cuGraphKernelNodeGetParams, \
      (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)) \
    X(OPTIONAL, cuGraphKernelNodeGetParams_v2, \
      (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *params)) \
    X(OPTIONAL, cuGraphMemAllocNodeGetParams, \
      (CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)) \
    X(OPTIONAL, cuGraphMemFreeNodeGetParams, (CUgraphNode node, CUdeviceptr *address)) \
    X(REQUIRED, cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType *type)) \
    X(OPTIONAL, cuKernelGetLibrary, (CUlibrary *library, CUkernel kernel)) \
    X(REQUIRED, cuMemPoolGetAttribute, \
      (CUmemoryPool pool, CUmemPool_attribute which, void *value)) \
    X(OPTIONAL, cuMipmappedArrayGetMemoryRequirements, \
      (CUDA_ARRAY_MEMORY_REQUIREMENTS *needs, CUmipmappedArray array, CUdevice dev)) \
    X(OPTIONAL, cuModuleGetLoadingMode, (CUmoduleLoadingMode *mode))

// clang-format on

#endif

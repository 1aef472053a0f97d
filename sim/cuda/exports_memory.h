/* The memory rows of the table in exports.h. */
#ifndef TRANCHE_SIM_CUDA_EXPORTS_MEMORY_H
#define TRANCHE_SIM_CUDA_EXPORTS_MEMORY_H

// clang-format off

#define EXPORTS_MEMORY(X) \
    ONE(X, cuMemAlloc, _v2, 3020, UNSAFE, (CUdeviceptr *address, size_t bytes), \
        memory_allocate(address, bytes)) \
    ONE(X, cuMemAllocPitch, _v2, 3020, UNSAFE, \
        (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element), \
        memory_allocate_pitched(address, pitch, width, height, element)) \
    ONE(X, cuMemAllocManaged, , 6000, UNSAFE, \
        (CUdeviceptr *address, size_t bytes, unsigned flags), \
        memory_allocate_managed(address, bytes, flags)) \
    ONE(X, cuMemFree, _v2, 3020, INIT, (CUdeviceptr address), memory_free(address)) \
    ONE(X, cuMemGetInfo, _v2, 3020, CONTEXT, (size_t *free_bytes, size_t *total_bytes), \
        memory_info(free_bytes, total_bytes)) \
    ONE(X, cuMemAllocHost, _v2, 3020, UNSAFE, (void **address, size_t bytes), \
        memory_allocate_host(address, bytes, 0)) \
    ONE(X, cuMemHostAlloc, , 2020, UNSAFE, (void **address, size_t bytes, unsigned flags), \
        memory_allocate_host(address, bytes, flags)) \
    ONE(X, cuMemFreeHost, , 2000, INIT, (void *address), memory_free_host(address)) \
    ONE(X, cuMemHostRegister, , 4000, UNSAFE, (void *address, size_t bytes, unsigned flags), \
        memory_register(address, bytes, flags)) \
    ONE(X, cuMemHostRegister, _v2, 6050, UNSAFE, (void *address, size_t bytes, unsigned flags), \
        memory_register(address, bytes, flags)) \
    ONE(X, cuMemHostUnregister, , 4000, CONTEXT, (void *address), memory_unregister(address)) \
    ONE(X, cuMemHostGetDevicePointer, _v2, 3020, CONTEXT, \
        (CUdeviceptr *address, void *host, unsigned flags), \
        pointer_on_device(address, host, flags)) \
    ONE(X, cuMemGetAddressRange, _v2, 3020, CONTEXT, \
        (CUdeviceptr *base, size_t *bytes, CUdeviceptr address), \
        pointer_range(base, bytes, address)) \
    ONE(X, cuPointerGetAttribute, , 4000, INIT, \
        (void *value, CUpointer_attribute which, CUdeviceptr address), \
        pointer_attribute(value, which, address)) \
    ONE(X, cuPointerGetAttributes, , 7000, INIT, \
        (unsigned count, CUpointer_attribute *which, void **values, CUdeviceptr address), \
        pointer_attributes(count, which, values, address)) \
    ONE(X, cuIpcGetMemHandle, , 4010, CONTEXT, (CUipcMemHandle *handle, CUdeviceptr address), \
        ipc_export(handle, address)) \
    ONE(X, cuIpcOpenMemHandle, , 4010, CONTEXT, \
        (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), \
        ipc_open(address, &handle, flags)) \
    ONE(X, cuIpcOpenMemHandle, _v2, 11000, CONTEXT, \
        (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), \
        ipc_open(address, &handle, flags)) \
    ONE(X, cuIpcCloseMemHandle, , 4010, CONTEXT, (CUdeviceptr address), ipc_close(address))

#define EXPORTS_ARRAY(X) \
    ONE(X, cuArrayCreate, _v2, 3020, UNSAFE, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape), \
        array_create(array, shape)) \
    ONE(X, cuArray3DCreate, _v2, 3020, UNSAFE, \
        (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape), \
        array_create_3d(HANDLE_ARRAY, array, shape, 1)) \
    ONE(X, cuArrayDestroy, , 2000, UNSAFE, (CUarray array), array_destroy(HANDLE_ARRAY, array)) \
    ONE(X, cuArrayGetMemoryRequirements, , 11060, INIT, \
        (CUDA_ARRAY_MEMORY_REQUIREMENTS *needs, CUarray array, CUdevice dev), \
        array_requirements(needs, HANDLE_ARRAY, array, dev)) \
    ONE(X, cuMipmappedArrayCreate, , 5000, UNSAFE, \
        (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels), \
        array_create_3d(HANDLE_MIPMAP, array, shape, levels)) \
    ONE(X, cuMipmappedArrayDestroy, , 5000, UNSAFE, (CUmipmappedArray array), \
        array_destroy(HANDLE_MIPMAP, array)) \
    ONE(X, cuMipmappedArrayGetMemoryRequirements, , 11060, INIT, \
        (CUDA_ARRAY_MEMORY_REQUIREMENTS *needs, CUmipmappedArray array, CUdevice dev), \
        array_requirements(needs, HANDLE_MIPMAP, array, dev)) \
    PTSZ(X, cuMemMapArrayAsync, , 11010, INIT, \
        (CUarrayMapInfo *list, unsigned count, CUstream stream), \
        ON(stream, array_map(on, list, count)))

#define EXPORTS_VIRTUAL(X) \
    ONE(X, cuMemGetAllocationGranularity, , 10020, INIT, \
        (size_t *bytes, const CUmemAllocationProp *prop, int option), \
        physical_granularity(bytes, prop)) \
    ONE(X, cuMemCreate, , 10020, INIT, \
        (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *prop, \
         unsigned long long flags), physical_create(handle, bytes, prop, flags)) \
    ONE(X, cuMemRelease, , 10020, INIT, (CUmemGenericAllocationHandle handle), \
        physical_release(handle)) \
    ONE(X, cuMemGetAllocationPropertiesFromHandle, , 10020, INIT, \
        (CUmemAllocationProp *prop, CUmemGenericAllocationHandle handle), \
        physical_properties(prop, handle)) \
    ONE(X, cuMemExportToShareableHandle, , 10020, INIT, \
        (void *descriptor, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type, \
         unsigned long long flags), physical_export(descriptor, handle, type, flags)) \
    ONE(X, cuMemImportFromShareableHandle, , 10020, INIT, \
        (CUmemGenericAllocationHandle *handle, void *descriptor, CUmemAllocationHandleType type), \
        physical_import(handle, descriptor, type)) \
    ONE(X, cuMemAddressReserve, , 10020, INIT, \
        (CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint, \
         unsigned long long flags), mapping_reserve(address, bytes, alignment, flags)) \
    ONE(X, cuMemAddressFree, , 10020, INIT, (CUdeviceptr address, size_t bytes), \
        mapping_unreserve(address, bytes)) \
    ONE(X, cuMemMap, , 10020, INIT, \
        (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, \
         unsigned long long flags), mapping_map(address, bytes, offset, handle, flags)) \
    ONE(X, cuMemUnmap, , 10020, INIT, (CUdeviceptr address, size_t bytes), \
        mapping_unmap(address, bytes)) \
    ONE(X, cuMemSetAccess, , 10020, INIT, \
        (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *list, size_t count), \
        mapping_set_access(address, bytes, list, count)) \
    ONE(X, cuMemRetainAllocationHandle, , 11000, INIT, \
        (CUmemGenericAllocationHandle *handle, void *address), mapping_retain(handle, address))

#define EXPORTS_POOL(X) \
    PTSZ(X, cuMemAllocAsync, , 11020, INIT, (CUdeviceptr *address, size_t bytes, CUstream stream), \
        ON(stream, pool_allocate(on, address, bytes))) \
    PTSZ(X, cuMemAllocFromPoolAsync, , 11020, INIT, \
        (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream), \
        ON(stream, pool_allocate_from(on, address, bytes, pool))) \
    PTSZ(X, cuMemFreeAsync, , 11020, INIT, (CUdeviceptr address, CUstream stream), \
        ON(stream, memory_free_in(on, address))) \
    ONE(X, cuMemPoolCreate, , 11020, INIT, (CUmemoryPool *pool, const CUmemPoolProps *props), \
        pool_create(pool, props)) \
    ONE(X, cuMemPoolDestroy, , 11020, INIT, (CUmemoryPool pool), pool_destroy(pool)) \
    ONE(X, cuMemPoolExportToShareableHandle, , 11020, INIT, \
        (void *descriptor, CUmemoryPool pool, unsigned type, unsigned long long flags), \
        pool_export(descriptor, pool, type, flags)) \
    ONE(X, cuMemPoolImportFromShareableHandle, , 11020, INIT, \
        (CUmemoryPool *pool, void *descriptor, unsigned type, unsigned long long flags), \
        pool_import(pool, descriptor, type, flags)) \
    ONE(X, cuMemPoolTrimTo, , 11020, INIT, (CUmemoryPool pool, size_t keep), \
        pool_trim(pool, keep)) \
    ONE(X, cuMemPoolGetAttribute, , 11020, INIT, (CUmemoryPool pool, int attribute, void *value), \
        pool_get_attribute(pool, attribute, value)) \
    ONE(X, cuMemPoolSetAttribute, , 11020, INIT, (CUmemoryPool pool, int attribute, void *value), \
        pool_set_attribute(pool, attribute, value)) \
    ONE(X, cuDeviceGetDefaultMemPool, , 11020, INIT, (CUmemoryPool *pool, CUdevice dev), \
        ON_DEVICE(dev, pool_default(pool, PINNED_ON(dev)))) \
    ONE(X, cuDeviceGetMemPool, , 11020, INIT, (CUmemoryPool *pool, CUdevice dev), \
        ON_DEVICE(dev, pool_get_current(pool, PINNED_ON(dev)))) \
    ONE(X, cuDeviceSetMemPool, , 11020, INIT, (CUdevice dev, CUmemoryPool pool), \
        ON_DEVICE(dev, pool_set_current(PINNED_ON(dev), pool))) \
    ONE(X, cuMemGetDefaultMemPool, , 13000, INIT, \
        (CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type), \
        pool_default(pool, location, type)) \
    ONE(X, cuMemGetMemPool, , 13000, INIT, \
        (CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type), \
        pool_get_current(pool, location, type)) \
    ONE(X, cuMemSetMemPool, , 13000, INIT, \
        (CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool), \
        pool_set_current(location, type, pool))

/* From before CUDA 3.2. They refuse a context made through the later interface, as all here are. */
#define EXPORTS_32_BIT(X) \
    ONE(X, cuMemAlloc, , 2000, INIT, (unsigned *address, unsigned bytes), \
        CUDA_ERROR_INVALID_CONTEXT) \
    ONE(X, cuMemAllocPitch, , 2000, INIT, \
        (unsigned *address, unsigned *pitch, unsigned width, unsigned height, unsigned element), \
        CUDA_ERROR_INVALID_CONTEXT) \
    ONE(X, cuMemFree, , 2000, INIT, (unsigned address), CUDA_ERROR_INVALID_CONTEXT) \
    ONE(X, cuMemGetInfo, , 2000, INIT, (unsigned *free_bytes, unsigned *total_bytes), \
        CUDA_ERROR_INVALID_CONTEXT) \
    ONE(X, cuDeviceTotalMem, , 2000, INIT, (unsigned *bytes, CUdevice dev), \
        ANSWER(bytes, UINT32_MAX))

#define EXPORTS_FILL(X, bits, type) \
    PTDS(X, cuMemsetD##bits, _v2, 3020, INIT, (CUdeviceptr to, type value, size_t count), \
        ON(NULL, transfer_fill(on, to, 0, value, sizeof value, count, 1))) \
    PTSZ(X, cuMemsetD##bits##Async, , 3020, INIT, \
        (CUdeviceptr to, type value, size_t count, CUstream stream), \
        ON(stream, transfer_fill(on, to, 0, value, sizeof value, count, 1))) \
    PTDS(X, cuMemsetD2D##bits, _v2, 3020, INIT, \
        (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height), \
        ON(NULL, transfer_fill(on, to, pitch, value, sizeof value, width, height))) \
    PTSZ(X, cuMemsetD2D##bits##Async, , 3020, INIT, \
        (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height, CUstream stream), \
        ON(stream, transfer_fill(on, to, pitch, value, sizeof value, width, height)))

/* A copy of `bytes` bytes, and the same with its Async form. The rest are the first parameters. */
#define BLOCKING_COPY(X, base, suffix, since, to, from, ...) \
    PTDS(X, base, suffix, since, INIT, (__VA_ARGS__, size_t bytes), \
        ON(NULL, transfer_bytes(on, to, from, bytes, BLOCKING)))
#define COPIES(X, base, suffix, since, to, from, ...) \
    BLOCKING_COPY(X, base, suffix, since, to, from, __VA_ARGS__) \
    PTSZ(X, base##Async, suffix, since, INIT, (__VA_ARGS__, size_t bytes, CUstream stream), \
        ON(stream, transfer_bytes(on, to, from, bytes, ASYNC)))
#define SHAPED_COPIES(X, base, suffix, since, type, how) \
    PTDS(X, base, suffix, since, INIT, (const type *copy), ON(NULL, how(on, copy, BLOCKING))) \
    PTSZ(X, base##Async, suffix, since, INIT, (const type *copy, CUstream stream), \
        ON(stream, how(on, copy, ASYNC)))

#define EXPORTS_COPY(X) \
    COPIES(X, cuMemcpy, , 4000, AT_ANY(to), AT_ANY(from), CUdeviceptr to, CUdeviceptr from) \
    COPIES(X, cuMemcpyDtoD, _v2, 3020, AT_DEVICE(to), AT_DEVICE(from), \
        CUdeviceptr to, CUdeviceptr from) \
    COPIES(X, cuMemcpyPeer, , 4000, AT_DEVICE(to), AT_DEVICE(from), \
        CUdeviceptr to, CUcontext to_ctx, CUdeviceptr from, CUcontext from_ctx) \
    COPIES(X, cuMemcpyHtoD, _v2, 3020, AT_DEVICE(to), AT_HOST(from), \
        CUdeviceptr to, const void *from) \
    COPIES(X, cuMemcpyDtoH, _v2, 3020, AT_HOST(to), AT_DEVICE(from), void *to, CUdeviceptr from) \
    COPIES(X, cuMemcpyHtoA, _v2, 3020, AT_ARRAY(to, offset), AT_HOST(from), \
        CUarray to, size_t offset, const void *from) \
    COPIES(X, cuMemcpyAtoH, _v2, 3020, AT_HOST(to), AT_ARRAY(from, offset), \
        void *to, CUarray from, size_t offset) \
    BLOCKING_COPY(X, cuMemcpyDtoA, _v2, 3020, AT_ARRAY(to, offset), AT_DEVICE(from), \
        CUarray to, size_t offset, CUdeviceptr from) \
    BLOCKING_COPY(X, cuMemcpyAtoD, _v2, 3020, AT_DEVICE(to), AT_ARRAY(from, offset), \
        CUdeviceptr to, CUarray from, size_t offset) \
    BLOCKING_COPY(X, cuMemcpyAtoA, _v2, 3020, AT_ARRAY(to, to_offset), AT_ARRAY(from, offset), \
        CUarray to, size_t to_offset, CUarray from, size_t offset) \
    SHAPED_COPIES(X, cuMemcpy2D, _v2, 3020, CUDA_MEMCPY2D, copy_2d) \
    SHAPED_COPIES(X, cuMemcpy3D, _v2, 3020, CUDA_MEMCPY3D, copy_3d) \
    SHAPED_COPIES(X, cuMemcpy3DPeer, , 4000, CUDA_MEMCPY3D_PEER, copy_3d_peer) \
    PTDS(X, cuMemcpy2DUnaligned, _v2, 3020, INIT, (const CUDA_MEMCPY2D *copy), \
        ON(NULL, copy_2d(on, copy, BLOCKING))) \
    PTSZ(X, cuMemcpyBatchAsync, , 12080, INIT, \
        (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, \
         CUmemcpyAttributes *attrs, size_t *attr_at, size_t attr_count, size_t *failed, \
         CUstream stream), copy_batch(stream, to, from, sizes, count, failed)) \
    PTSZ(X, cuMemcpyBatchAsync, _v2, 13000, INIT, \
        (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, \
         CUmemcpyAttributes *attrs, size_t *attr_at, size_t attr_count, CUstream stream), \
        copy_batch(stream, to, from, sizes, count, NULL)) \
    PTSZ(X, cuMemcpy3DBatchAsync, , 12080, INIT, \
        (size_t count, CUDA_MEMCPY3D_BATCH_OP *list, size_t *failed, unsigned long long flags, \
         CUstream stream), copy_3d_batch(stream, list, count, failed)) \
    PTSZ(X, cuMemcpy3DBatchAsync, _v2, 13000, INIT, \
        (size_t count, CUDA_MEMCPY3D_BATCH_OP *list, unsigned long long flags, CUstream stream), \
        copy_3d_batch(stream, list, count, NULL)) \
    PTSZ(X, cuMemcpyWithAttributesAsync, , 13020, INIT, \
        (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *attrs, \
         CUstream stream), copy_batch(stream, &to, &from, &bytes, 1, NULL)) \
    PTSZ(X, cuMemcpy3DWithAttributesAsync, , 13020, INIT, \
        (CUDA_MEMCPY3D_BATCH_OP *list, unsigned long long flags, CUstream stream), \
        copy_3d_batch(stream, list, 1, NULL)) \
    PTSZ(X, cuMemPrefetchAsync, , 8000, INIT, \
        (CUdeviceptr address, size_t bytes, CUdevice to, CUstream stream), \
        ON(stream, transfer_prefetch(on, address, bytes))) \
    PTSZ(X, cuMemPrefetchAsync, _v2, 12020, INIT, \
        (CUdeviceptr address, size_t bytes, CUmemLocation to, unsigned flags, CUstream stream), \
        ON(stream, transfer_prefetch(on, address, bytes)))

// clang-format on

#endif

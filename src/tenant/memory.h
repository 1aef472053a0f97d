/* The memory quota: reserve, call the driver, then commit or cancel. */
#ifndef TRANCHE_TENANT_MEMORY_H
#define TRANCHE_TENANT_MEMORY_H

#include "driver/driver.h"

CUresult memory_alloc(cuMemAlloc_v2_fn real, CUdeviceptr *address, size_t bytes);
CUresult memory_alloc_pitch(cuMemAllocPitch_v2_fn real, CUdeviceptr *address, size_t *pitch,
                            size_t width, size_t height, unsigned element);
CUresult memory_alloc_managed(cuMemAllocManaged_fn real, CUdeviceptr *address, size_t bytes,
                              unsigned flags);
CUresult memory_alloc_async(cuMemAllocAsync_fn real, CUstream stream0, CUdeviceptr *address,
                            size_t bytes, CUstream stream);
CUresult memory_alloc_from_pool(cuMemAllocFromPoolAsync_fn real, CUstream stream0,
                                CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                CUstream stream);
CUresult memory_free(cuMemFree_v2_fn real, CUdeviceptr address);
CUresult memory_free_async(cuMemFreeAsync_fn real, CUdeviceptr address, CUstream stream);

void memory_pool_created(CUmemoryPool pool, const CUmemPoolProps *props);

/* These lower the driver's answers to what the quota leaves. */
void memory_show_info(size_t *free_bytes, size_t *total_bytes);
void memory_show_total(size_t *bytes);

enum uncounted {
    UNCOUNTED_VIRTUAL,
    UNCOUNTED_ARRAYS,
    UNCOUNTED_GRAPHS
};

/* Says once that the program takes memory in a way that its quota does not count. */
void memory_uncounted(enum uncounted way);

#endif

/* Memory that has a handle and no address: arrays, and cuMemCreate's physical allocations. */
#ifndef TRANCHE_SIM_CUDA_ARRAY_H
#define TRANCHE_SIM_CUDA_ARRAY_H

#include "cuda/call.h"
#include "engine/storage.h"

struct array {
    struct object object;
    int card;
    uint64_t charged_bytes;
    size_t element_bytes;
    struct extent extent;
    struct storage *storage;
};

CUresult array_create(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape);
CUresult array_create_3d(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape);
CUresult array_destroy(CUarray handle);

CUresult physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                         const CUmemAllocationProp *prop, unsigned long long flags);
CUresult physical_release(CUmemGenericAllocationHandle handle);

#endif

/* Stream-ordered allocation. A pool gives back at a synchronise what it holds above its
 * threshold. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_POOL_H
#define TRANCHE_SIM_CUDA_MEMORY_POOL_H

#include "cuda/memory/allocation.h"
#include "cuda/stream.h"

#define PINNED_ON(device) \
    &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, (device)}, CU_MEM_ALLOCATION_TYPE_PINNED

CUresult pool_create(CUmemoryPool *handle, const CUmemPoolProps *props);
CUresult pool_destroy(CUmemoryPool handle);
CUresult pool_default(CUmemoryPool *handle, const CUmemLocation *location, unsigned type);
CUresult pool_get_current(CUmemoryPool *handle, const CUmemLocation *location, unsigned type);
CUresult pool_set_current(const CUmemLocation *location, unsigned type, CUmemoryPool handle);
CUresult pool_trim(CUmemoryPool handle, size_t keep_bytes);
CUresult pool_get_attribute(CUmemoryPool handle, int attribute, void *value);
CUresult pool_set_attribute(CUmemoryPool handle, int attribute, const void *value);

/* A pool can be passed to another process, and its allocations cannot. */
CUresult pool_export(void *descriptor, CUmemoryPool handle, unsigned type,
                     unsigned long long flags);
CUresult pool_import(CUmemoryPool *handle, void *descriptor, unsigned type,
                     unsigned long long flags);
bool pool_any_shared(void);

CUresult pool_allocate(struct stream *stream, CUdeviceptr *address, size_t bytes);
CUresult pool_allocate_from(struct stream *stream, CUdeviceptr *address, size_t bytes,
                            CUmemoryPool handle);

/* With no stream, for cuMemFree. */
CUresult pool_free(struct allocation *allocation, struct stream *stream);

/* Ends a synchronise that waited for these frees, and clears the order. */
void pool_synchronised(struct order *order);

/* machine_take_bytes, which first gives up this process's unused reserves if it must. */
bool pool_take_card_bytes(int card, uint64_t bytes);

#endif

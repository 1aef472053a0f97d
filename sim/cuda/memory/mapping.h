/* Addresses that the program reserves, and the physical memory that it maps there. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_MAPPING_H
#define TRANCHE_SIM_CUDA_MEMORY_MAPPING_H

#include "cuda/call.h"

CUresult mapping_reserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                         unsigned long long flags);
CUresult mapping_unreserve(CUdeviceptr address, size_t bytes);
CUresult mapping_map(CUdeviceptr address, size_t bytes, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags);
CUresult mapping_unmap(CUdeviceptr address, size_t bytes);

/* Checks the request. Mapped memory can be used whatever its access. */
CUresult mapping_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *list,
                            size_t count);
CUresult mapping_retain(CUmemGenericAllocationHandle *handle, const void *address);

#endif

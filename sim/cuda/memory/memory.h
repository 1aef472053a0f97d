/* Plain, managed and host memory, the frees that take any kind, and questions about an address. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_MEMORY_H
#define TRANCHE_SIM_CUDA_MEMORY_MEMORY_H

#include "cuda/stream.h"

CUresult memory_allocate(CUdeviceptr *address, size_t bytes);
CUresult memory_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_bytes);
CUresult memory_allocate_managed(CUdeviceptr *address, size_t bytes, unsigned flags);
CUresult memory_free(CUdeviceptr address);
CUresult memory_free_in(struct stream *stream, CUdeviceptr address);
CUresult memory_info(size_t *free_bytes, size_t *total_bytes);

CUresult memory_allocate_host(void **address, size_t bytes, unsigned flags);
CUresult memory_free_host(void *address);
CUresult memory_register(void *address, size_t bytes, unsigned flags);
CUresult memory_unregister(void *address);

CUresult pointer_on_device(CUdeviceptr *address, void *host, unsigned flags);
CUresult pointer_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address);
CUresult pointer_attribute(void *value, CUpointer_attribute which, CUdeviceptr address);
CUresult pointer_attributes(unsigned count, const CUpointer_attribute *which, void **values,
                            CUdeviceptr address);

#endif

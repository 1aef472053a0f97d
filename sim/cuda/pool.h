/* Stream-ordered allocation. A pool reserves in large chunks, and gives back at a sync what it
 * holds above its threshold. */
#ifndef TRANCHE_SIM_CUDA_POOL_H
#define TRANCHE_SIM_CUDA_POOL_H

#include "cuda/stream.h"

struct pool;

CUresult pool_create(CUmemoryPool *handle, const CUmemPoolProps *props);
CUresult pool_destroy(CUmemoryPool handle);
CUresult pool_default(CUmemoryPool *handle, CUdevice device);
CUresult pool_get_current(CUmemoryPool *handle, CUdevice device);
CUresult pool_set_current(CUdevice device, CUmemoryPool handle);
CUresult pool_trim(CUmemoryPool handle, size_t keep_bytes);
CUresult pool_trim_graphs(CUdevice device);
CUresult pool_get_attribute(CUmemoryPool handle, int attribute, void *value);
CUresult pool_set_attribute(CUmemoryPool handle, int attribute, const void *value);

CUresult pool_allocate(struct stream *stream, CUdeviceptr *address, size_t bytes);
CUresult pool_allocate_from(struct stream *stream, CUdeviceptr *address, size_t bytes,
                            CUmemoryPool handle);
CUresult pool_free(struct stream *stream, CUdeviceptr address);

void pool_take_back(struct pool *pool, size_t bytes);
void pool_release_spare(void);

/* machine_take_bytes, which first gives up this process's unused reserves if it must. */
bool pool_take_card_bytes(int card, uint64_t bytes);

#endif

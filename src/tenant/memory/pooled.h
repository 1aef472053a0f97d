/* Stream-ordered allocation. The driver does not say beforehand whether a pool will grow, so an
 * allocation reserves the most that it could add: nothing if it fits a hole that we know of, and
 * otherwise its size in whole chunks. Only when that does not fit do we work out what it needs
 * (tight.h). */
#ifndef TRANCHE_TENANT_MEMORY_POOLED_H
#define TRANCHE_TENANT_MEMORY_POOLED_H

#include "driver/driver.h"

CUresult pooled_alloc(cuMemAllocAsync_fn real, CUstream stream0, CUdeviceptr *address, size_t bytes,
                      CUstream stream);
CUresult pooled_alloc_from(cuMemAllocFromPoolAsync_fn real, CUstream stream0, CUdeviceptr *address,
                           size_t bytes, CUmemoryPool pool, CUstream stream);

#endif

/* Plain, pitched and managed allocations: reserve, call the driver, and charge the blocks that the
 * address turns out to need. */
#ifndef TRANCHE_TENANT_MEMORY_PLAIN_H
#define TRANCHE_TENANT_MEMORY_PLAIN_H

#include "driver/driver.h"

CUresult plain_alloc(cuMemAlloc_v2_fn real, CUdeviceptr *address, size_t bytes);
CUresult plain_alloc_pitch(cuMemAllocPitch_v2_fn real, CUdeviceptr *address, size_t *pitch,
                           size_t width, size_t height, unsigned element);
CUresult plain_alloc_managed(cuMemAllocManaged_fn real, CUdeviceptr *address, size_t bytes,
                             unsigned flags);

#endif

/* The two calls that free any allocation with an address. One that we did not see made, such as an
 * imported one, is the driver's business alone. */
#ifndef TRANCHE_TENANT_MEMORY_FREES_H
#define TRANCHE_TENANT_MEMORY_FREES_H

#include "driver/driver.h"

CUresult frees_now(cuMemFree_v2_fn real, CUdeviceptr address);
CUresult frees_in_stream(cuMemFreeAsync_fn real, CUstream stream0, CUdeviceptr address,
                         CUstream stream);

#endif

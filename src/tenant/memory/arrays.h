/* Arrays and mipmaps. */
#ifndef TRANCHE_TENANT_MEMORY_ARRAYS_H
#define TRANCHE_TENANT_MEMORY_ARRAYS_H

#include "driver/driver.h"

CUresult arrays_create(cuArrayCreate_v2_fn real, CUarray *array,
                       const CUDA_ARRAY_DESCRIPTOR *shape);
CUresult arrays_create_3d(cuArray3DCreate_v2_fn real, CUarray *array,
                          const CUDA_ARRAY3D_DESCRIPTOR *shape);
CUresult arrays_create_mipmap(cuMipmappedArrayCreate_fn real, CUmipmappedArray *mipmap,
                              const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);
CUresult arrays_destroy(cuArrayDestroy_fn real, CUarray array);
CUresult arrays_destroy_mipmap(cuMipmappedArrayDestroy_fn real, CUmipmappedArray mipmap);

/* The caller holds session.lock for these. */

/* Whether memory is mapped into the array as a whole, and not tile by tile. */
bool arrays_is_deferred(const void *handle);
void arrays_end_context(CUcontext context);

#endif

/* The size of an array. The driver states it only for one that owns no memory, so we make such a
 * twin and ask about that. Destroying an array waits for the GPU, so twins are kept until the
 * program itself destroys one. */
#ifndef TRANCHE_TENANT_MEMORY_TWINS_H
#define TRANCHE_TENANT_MEMORY_TWINS_H

#include "tenant/memory/home.h"

struct array_shape {
    CUDA_ARRAY3D_DESCRIPTOR extent;
    bool mipmapped;
    unsigned levels;
};

/* The context is current, and the caller holds no lock. The size is 0 if the shape is invalid, or
 * the driver is older than CUDA 11.6. */
CUDA_ARRAY_MEMORY_REQUIREMENTS twins_ask(struct place place, const struct array_shape *shape);

/* The caller holds no lock, and is about to destroy an array of this context. */
void twins_destroy(CUcontext context);

/* The caller holds session.lock. */
void twins_end_context(CUcontext context);

#endif

/* How much room an array takes, padded to the card's tiles. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_LAYOUT_H
#define TRANCHE_SIM_CUDA_MEMORY_LAYOUT_H

#include "cuda/call.h"
#include "engine/storage.h"

struct layout {
    size_t element_bytes;
    struct extent extent;  /* of the first level, as copies see it */
    uint64_t padded_bytes; /* of all levels */
};

/* More levels than the shape has are ignored. */
CUresult layout_of(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels, struct layout *layout);

#endif

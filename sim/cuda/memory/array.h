/* Arrays and mipmapped arrays. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_ARRAY_H
#define TRANCHE_SIM_CUDA_MEMORY_ARRAY_H

#include "cuda/memory/block.h"
#include "cuda/memory/layout.h"
#include "cuda/stream.h"

struct array {
    struct object object;
    int card;
    unsigned flags;
    struct layout layout;
    struct storage *storage;
    struct piece piece;                /* unless it is sparse or its mapping is deferred */
    struct physical_handle *mapped_to; /* if it is deferred */
};

CUresult array_create(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape);

/* The kind is HANDLE_ARRAY or HANDLE_MIPMAP. */
CUresult array_create_3d(enum handle_kind kind, void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                         unsigned levels);
CUresult array_destroy(enum handle_kind kind, const void *handle);
CUresult array_requirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *needs, enum handle_kind kind,
                            const void *handle, CUdevice device);

CUresult array_map(const struct stream *stream, const CUarrayMapInfo *list, unsigned count);

#endif

/* Fills, copies, and the stream operations on single words. */
#ifndef TRANCHE_SIM_CUDA_TRANSFER_H
#define TRANCHE_SIM_CUDA_TRANSFER_H

#include "cuda/stream.h"

/* One end of a copy. A pitch or height of 0 means tightly packed. */
struct side {
    CUmemorytype type;
    uint64_t address;
    CUarray array;
    size_t x_bytes, y, z;
    size_t pitch, height;
};

#define AT_ANY(at) ((struct side){.type = CU_MEMORYTYPE_UNIFIED, .address = (at)})
#define AT_DEVICE(at) ((struct side){.type = CU_MEMORYTYPE_DEVICE, .address = (at)})
#define AT_HOST(at) ((struct side){.type = CU_MEMORYTYPE_HOST, .address = (uintptr_t)(at)})
#define AT_ARRAY(handle, offset) \
    ((struct side){.type = CU_MEMORYTYPE_ARRAY, .array = (handle), .x_bytes = (offset)})

/* Even a blocking copy returns at once if both its ends are on a card. */
enum blocking {
    ASYNC,
    BLOCKING
};

CUresult transfer_box(struct stream *stream, struct side to, struct side from, struct extent extent,
                      enum blocking blocking);
CUresult transfer_bytes(struct stream *stream, struct side to, struct side from, size_t bytes,
                        enum blocking blocking);
CUresult transfer_fill(struct stream *stream, CUdeviceptr to, size_t pitch, unsigned value,
                       unsigned value_bytes, size_t width, size_t height);
CUresult transfer_prefetch(struct stream *stream, CUdeviceptr address, size_t bytes);
CUresult transfer_write_word(struct stream *stream, CUdeviceptr address, uint64_t value,
                             unsigned bytes);
CUresult transfer_wait_word(struct stream *stream, CUdeviceptr address, uint64_t value,
                            unsigned bytes, unsigned flags);

/* The copies that are described by structures and lists. */
CUresult copy_2d(struct stream *stream, const CUDA_MEMCPY2D *copy, enum blocking blocking);
CUresult copy_3d(struct stream *stream, const CUDA_MEMCPY3D *copy, enum blocking blocking);
CUresult copy_3d_peer(struct stream *stream, const CUDA_MEMCPY3D_PEER *copy,
                      enum blocking blocking);
CUresult copy_batch(CUstream handle, const CUdeviceptr *to, const CUdeviceptr *from,
                    const size_t *sizes, size_t count, size_t *failed);
CUresult copy_3d_batch(CUstream handle, const CUDA_MEMCPY3D_BATCH_OP *list, size_t count,
                       size_t *failed);

#endif

/* Descriptions of hooked calls, as the table in driver/hooks.h names them. */
#ifndef TRANCHE_TENANT_WORK_H
#define TRANCHE_TENANT_WORK_H

#include "driver/cuda_types.h"
#include "policy/cost.h"

#include <stdbool.h>

enum work_kind {
    WORK_STALL, /* it holds a stream up, and is not GPU time */
    WORK_KERNEL,
    WORK_GRAPH,
    WORK_FILL,
    WORK_COPY,
    WORK_DECOMPRESS
};

struct work {
    enum work_kind kind;
    /* Launches with one key share a predicted cost. For a stall, it is the longest it may last. */
    uint64_t key;
    CUstream stream;
    CUfunction function; /* of a kernel */
};

/* Size only tells launches apart here. What they cost is always measured. */
static inline struct work work_of(enum work_kind kind, const void *handle, uint64_t size,
                                  CUstream stream)
{
    uint64_t key = (uintptr_t)handle ^ (cost_size_bucket(size) << 48) ^ kind;
    return (struct work){.kind = kind, .key = key, .stream = stream};
}

#define STALL_ANY_NS (UINT64_C(1) << 40)
#define STALL_LEAST_NS (50 * MICROSECOND_NS)

static inline struct work work_stall(void)
{
    return (struct work){.kind = WORK_STALL, .key = STALL_ANY_NS};
}

/* A copy that leaves the card moves at least a byte a nanosecond. */
static inline struct work work_transfer(uint64_t bytes)
{
    return (struct work){.kind = WORK_STALL, .key = STALL_LEAST_NS + min_u64(bytes, STALL_ANY_NS)};
}

static inline struct work work_kernel(CUfunction function, unsigned x, unsigned y, unsigned z,
                                      CUstream stream)
{
    struct work work = work_of(WORK_KERNEL, function, (uint64_t)x * y * z, stream);
    work.function = function;
    return work;
}

static inline struct work work_graph(CUgraphExec graph, CUstream stream)
{
    return work_of(WORK_GRAPH, graph, 0, stream);
}

static inline struct work work_fill(size_t bytes, CUstream stream)
{
    return work_of(WORK_FILL, NULL, bytes, stream);
}

static inline struct work work_decompress(size_t count, CUstream stream)
{
    return work_of(WORK_DECOMPRESS, NULL, count, stream);
}

static inline struct work work_copy_array(size_t bytes)
{
    return work_of(WORK_COPY, NULL, bytes, NULL);
}

/* A copy is GPU time when both ends are on one card, and else a stall. */
struct work work_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
struct work work_copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream);
struct work work_copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream);
struct work work_copy_3d_peer(const CUDA_MEMCPY3D_PEER *copy, CUstream stream);
struct work work_copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                            size_t count, CUstream stream);
struct work work_copy_3d_batch(const CUDA_MEMCPY3D_BATCH_OP *list, size_t count, CUstream stream);

/* Whether one end of a copy may be in that card's memory. */
bool work_may_be_on(CUdevice ordinal, CUmemorytype type, CUdeviceptr address);

/* What a call that waits for the GPU has seen finish when it succeeds. */
struct wait {
    enum {
        WAIT_CONTEXT, /* NULL for the current one */
        WAIT_STREAM,
        WAIT_POLL, /* a stream, without blocking */
        WAIT_COPY, /* stream 0, after a copy to the host */
        WAIT_EVENT
    } kind;
    CUcontext context;
    CUstream stream;
    size_t copied_bytes;
};

static inline struct wait wait_context(CUcontext context)
{
    return (struct wait){.kind = WAIT_CONTEXT, .context = context};
}

static inline struct wait wait_stream(CUstream stream)
{
    return (struct wait){.kind = WAIT_STREAM, .stream = stream};
}

static inline struct wait wait_poll(CUstream stream)
{
    return (struct wait){.kind = WAIT_POLL, .stream = stream};
}

static inline struct wait wait_copy(size_t bytes)
{
    return (struct wait){.kind = WAIT_COPY, .copied_bytes = bytes};
}

static inline struct wait wait_event(void)
{
    return (struct wait){.kind = WAIT_EVENT};
}

#endif

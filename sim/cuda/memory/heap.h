/* Where a pool places its allocations: one run of addresses, backed chunk by chunk. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_HEAP_H
#define TRANCHE_SIM_CUDA_MEMORY_HEAP_H

#include "cuda/memory/space.h"
#include "cuda/ranges.h"
#include "cuda/stream.h"

enum {
    NO_CARD = -1
};

/* Set the first two members and zero the rest. */
struct heap {
    int card; /* NO_CARD for host and managed memory */
    uint64_t most_bytes;
    uint64_t reserved_bytes;

    struct space space;
    bool *backed;          /* by chunk */
    size_t chunk_count;    /* none from here on was ever backed */
    bool may_have_spare;   /* a chunk may have become free to give back */
    struct ranges taken;   /* live allocations and pending frees */
    struct ranges pending; /* those frees, by size */
    struct ranges unseen;  /* complete frees that no synchronise has observed */
};

CUresult heap_take(struct heap *heap, const struct stream *stream, uint64_t bytes,
                   uint64_t *address);

/* With no stream, the free counts as observed at once. */
void heap_free(struct heap *heap, uint64_t address, struct stream *stream);

/* Counts every complete free as observed. */
void heap_observe_complete(struct heap *heap);

/* Gives back chunks that hold nothing, for as long as `keep_bytes` would remain. */
void heap_trim(struct heap *heap, uint64_t keep_bytes);

/* Frees a heap that holds nothing. False, and no change, for any other. */
bool heap_destroy(struct heap *heap);

#endif

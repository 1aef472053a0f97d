/* What lies at each address that the driver knows. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_ALLOCATION_H
#define TRANCHE_SIM_CUDA_MEMORY_ALLOCATION_H

#include "cuda/memory/block.h"
#include "engine/engine.h"

enum memory_kind {
    MEMORY_PLAIN,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
    MEMORY_POOLED,
    MEMORY_GRAPH,    /* addresses that a graph's allocations use */
    MEMORY_MAPPED,   /* by cuMemMap */
    MEMORY_OPENED,   /* another process's, by cuIpcOpenMemHandle */
    MEMORY_VARIABLE, /* of a module or library */
};

struct allocation {
    enum memory_kind kind;
    uint64_t address;
    struct storage *storage;
    CUdevice device;
    bool managed, on_host;
    struct context *owner; /* it dies with this context, if any */
    struct piece piece;    /* if plain or managed */
    void *source;          /* the pool, arena, handle or import that it came from */
    void (*destroy)(struct allocation *allocation);
};

/* Takes over the storage and the piece. */
void allocation_add(struct allocation fields);
void allocation_remove(struct allocation *allocation);
void allocation_remove_owned(const struct context *context);

bool allocation_any_managed(void);

/* These return NULL if there is none. */
struct allocation *allocation_at(uint64_t address);
struct allocation *allocation_starting_at(uint64_t address, enum memory_kind kind);
struct allocation *allocation_overlapping(uint64_t address, uint64_t bytes);

static inline bool allocation_host_sees(const struct allocation *allocation)
{
    return allocation->address < FIRST_DEVICE_ADDRESS;
}

/* Points the operation's effect at one aligned word. */
CUresult allocation_find_word(uint64_t address, unsigned bytes, struct op *op);

#endif

/* cuMemCreate's memory. It lives while it has a handle, a mapping or an open file descriptor. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_PHYSICAL_H
#define TRANCHE_SIM_CUDA_MEMORY_PHYSICAL_H

#include "cuda/call.h"
#include "engine/storage.h"
#include "machine/shares.h"

struct physical {
    struct physical *next; /* among those that are shared */
    CUmemAllocationProp prop;
    uint64_t bytes;
    int card;
    bool on_host, for_tiles;
    bool charged; /* to this process, which made it and has had a handle ever since */
    struct storage *storage;
    int handle_count;
    struct share_name share;
    int *watches; /* our end of each exported descriptor that is still open */
    size_t watch_count;
};

struct physical_handle {
    struct object object;
    struct physical *physical;
    int references, mappings;
};

/* A handle that the program has not released. */
CUresult physical_find(CUmemGenericAllocationHandle handle, struct physical_handle **memory);

void physical_add_mapping(struct physical_handle *memory);
void physical_drop_mapping(struct physical_handle *memory);

/* Frees the memory that only descriptors held, if they have been closed. */
void physical_check_descriptors(void);

CUresult physical_granularity(size_t *bytes, const CUmemAllocationProp *prop);
CUresult physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                         const CUmemAllocationProp *prop, unsigned long long flags);
CUresult physical_release(CUmemGenericAllocationHandle handle);
CUresult physical_properties(CUmemAllocationProp *prop, CUmemGenericAllocationHandle handle);
CUresult physical_export(void *descriptor, CUmemGenericAllocationHandle handle, unsigned type,
                         unsigned long long flags);
CUresult physical_import(CUmemGenericAllocationHandle *handle, void *descriptor, unsigned type);

#endif

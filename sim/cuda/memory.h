/* Allocations that have an address. Device addresses lie above the host's, so a program that reads
 * one from the host crashes, as it does with a real card. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_H
#define TRANCHE_SIM_CUDA_MEMORY_H

#include "cuda/context.h"
#include "engine/engine.h"

#define FIRST_DEVICE_ADDRESS (UINT64_C(1) << 48)
#define BLOCK_BYTES (UINT64_C(2) << 20)
#define ALIGNMENT_BYTES UINT64_C(512)

enum memory_kind {
    MEMORY_PLAIN,
    MEMORY_POOLED,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED
};

struct allocation {
    enum memory_kind kind;
    uint64_t address;
    CUdevice device;
    struct context *owner; /* NULL if pooled */
    struct block *block;   /* if on the card */
    struct pool *pool;
    struct storage *storage;
};

static inline uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* The allocation that holds this address, or NULL. */
struct allocation *memory_at(uint64_t address);
bool memory_is_on_host(const struct allocation *allocation);

/* Points the operation's effect at one aligned word. */
CUresult memory_find_word(uint64_t address, unsigned bytes, struct op *op);

/* Gives an address to bytes that the pool has already paid for. */
CUdeviceptr memory_add_pooled(struct pool *pool, CUdevice device, size_t bytes);
void memory_remove(struct allocation *allocation);
void memory_free_owned(const struct context *context);

CUresult memory_allocate(CUdeviceptr *address, size_t bytes);
CUresult memory_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_bytes);
CUresult memory_allocate_managed(CUdeviceptr *address, size_t bytes, unsigned flags);
CUresult memory_free(CUdeviceptr address);
CUresult memory_info(size_t *free_bytes, size_t *total_bytes);

CUresult memory_allocate_host(void **address, size_t bytes, unsigned flags);
CUresult memory_free_host(void *address);
CUresult memory_register(void *address, size_t bytes, unsigned flags);
CUresult memory_unregister(void *address);

CUresult pointer_on_device(CUdeviceptr *address, void *host, unsigned flags);
CUresult pointer_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address);
CUresult pointer_attribute(void *value, CUpointer_attribute which, CUdeviceptr address);
CUresult pointer_attributes(unsigned count, const CUpointer_attribute *which, void **values,
                            CUdeviceptr address);

#endif

#include "cuda/memory.h"

#include "base/units.h"
#include "cuda/capture.h"
#include "cuda/device.h"
#include "cuda/pool.h"
#include "cuda/ranges.h"
#include "machine/machine.h"

#include <stdlib.h>

#define MOST_SHARED_BYTES (BLOCK_BYTES / 2)

enum {
    ATTACH_GLOBAL = 1,
    ATTACH_HOST = 2,
    KNOWN_HOST_FLAGS = 7,
    KNOWN_REGISTER_FLAGS = 15
};

/* A run of device addresses, for one large allocation or many small ones. */
struct block {
    uint64_t start, bytes, used_bytes;
    uint64_t charged_bytes;
    int card;
    const struct context *shared_in; /* NULL if it holds one allocation */
};

static struct ranges allocations, blocks, shared_blocks;

/* No block fits below this. Freed addresses are reused at once, as by the real driver. */
static uint64_t lowest_free = FIRST_DEVICE_ADDRESS;

struct allocation *memory_at(uint64_t address)
{
    struct allocation *found = ranges_find(&allocations, address, 1);
    return found && address - found->address < found->storage->size ? found : NULL;
}

bool memory_is_on_host(const struct allocation *allocation)
{
    return allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_REGISTERED;
}

CUresult memory_find_word(uint64_t address, unsigned bytes, struct op *op)
{
    const struct allocation *found = memory_at(address);
    if (!found || address % bytes || memory_at(address + bytes - 1) != found)
        return CUDA_ERROR_INVALID_VALUE;
    if (!storage_map(found->storage))
        return CUDA_ERROR_OUT_OF_MEMORY;
    op->effect.to = (struct place){.storage = found->storage,
                                   .bytes = found->storage->bytes + (address - found->address)};
    op->effect.value_bytes = bytes;
    op->watched = !found->block;
    return CUDA_SUCCESS;
}

static struct block *new_block(int card, uint64_t bytes)
{
    struct block *block = must_allocate(sizeof *block);
    block->card = card;
    block->bytes = round_up(bytes, BLOCK_BYTES);
    block->start = ranges_first_gap(&blocks, lowest_free, block->bytes);
    if (block->start == lowest_free)
        lowest_free += block->bytes;
    ranges_add(&blocks, (struct range){block->start, block->bytes, block});
    return block;
}

static void free_block(struct block *block)
{
    machine_return_bytes(block->card, block->charged_bytes);
    lowest_free = min_u64(lowest_free, block->start);
    ranges_remove(&blocks, block->start);
    if (block->shared_in)
        ranges_remove(&shared_blocks, block->start);
    free(block);
}

static uint64_t span_bytes(const struct allocation *allocation)
{
    return round_up(allocation->storage->size, allocation->block ? ALIGNMENT_BYTES : 1);
}

static uint64_t add(struct allocation fields)
{
    struct allocation *allocation = must_allocate(sizeof *allocation);
    *allocation = fields;
    if (fields.block)
        fields.block->used_bytes += span_bytes(allocation);
    ranges_add(&allocations, (struct range){fields.address, span_bytes(allocation), allocation});
    return fields.address;
}

static uint64_t add_owned(enum memory_kind kind, uint64_t address, struct storage *storage,
                          struct block *block)
{
    struct context *context = context_current();
    return add((struct allocation){.kind = kind,
                                   .address = address,
                                   .device = context->device,
                                   .owner = context,
                                   .block = block,
                                   .storage = storage});
}

CUdeviceptr memory_add_pooled(struct pool *pool, CUdevice device, size_t bytes)
{
    struct block *block = new_block(device_card(device), bytes);
    return add((struct allocation){.kind = MEMORY_POOLED,
                                   .address = block->start,
                                   .device = device,
                                   .block = block,
                                   .pool = pool,
                                   .storage = storage_new(bytes)});
}

void memory_remove(struct allocation *allocation)
{
    struct block *block = allocation->block;
    ranges_remove(&allocations, allocation->address);
    if (block && (block->used_bytes -= span_bytes(allocation)) == 0)
        free_block(block);
    if (allocation->pool)
        pool_take_back(allocation->pool, allocation->storage->size);
    storage_drop(allocation->storage);
    free(allocation);
}

void memory_free_owned(const struct context *context)
{
    for (size_t i = allocations.count; i-- > 0;) {
        struct allocation *allocation = allocations.items[i].owner;
        if (allocation->owner == context)
            memory_remove(allocation);
    }
}

static struct block *find_shared_room(const struct context *context, uint64_t bytes,
                                      uint64_t *address)
{
    for (size_t i = shared_blocks.count; i-- > 0;) {
        struct block *block = shared_blocks.items[i].owner;
        if (block->shared_in != context || block->used_bytes + bytes > block->bytes)
            continue;
        *address = ranges_first_gap(&allocations, block->start, bytes);
        if (*address + bytes <= block->start + block->bytes)
            return block;
    }
    return NULL;
}

CUresult memory_allocate(CUdeviceptr *address, size_t bytes)
{
    const struct context *context = context_current();
    TRY(ANSWER(address, 0));
    if (bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes > settings.model->total_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    bool small = bytes <= MOST_SHARED_BYTES;
    uint64_t start = 0;
    struct block *block =
        small ? find_shared_room(context, round_up(bytes, ALIGNMENT_BYTES), &start) : NULL;
    if (!block) {
        if (!pool_take_card_bytes(context->card, round_up(bytes, BLOCK_BYTES)))
            return CUDA_ERROR_OUT_OF_MEMORY;
        block = new_block(context->card, bytes);
        block->charged_bytes = block->bytes;
        start = block->start;
        if (small) {
            block->shared_in = context;
            ranges_add(&shared_blocks, (struct range){start, block->bytes, block});
        }
    }
    *address = add_owned(MEMORY_PLAIN, start, storage_new(bytes), block);
    return CUDA_SUCCESS;
}

CUresult memory_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_bytes)
{
    if (!pitch || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16))
        return CUDA_ERROR_INVALID_VALUE;
    size_t row_bytes = round_up(width, ALIGNMENT_BYTES);
    /* The real driver's answers to huge sizes are those of arithmetic that wraps. */
    TRY(memory_allocate(address, row_bytes * height));
    *pitch = row_bytes;
    return CUDA_SUCCESS;
}

static CUresult allocate_on_host(enum memory_kind kind, size_t bytes, CUdeviceptr *address)
{
    struct storage *storage = storage_new(bytes);
    if (bytes > 4 * settings.model->total_bytes || !storage_map(storage)) {
        storage_drop(storage);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = add_owned(kind, (uintptr_t)storage->bytes, storage, NULL);
    return CUDA_SUCCESS;
}

CUresult memory_allocate_managed(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    if (!address || bytes == 0 || (flags != ATTACH_GLOBAL && flags != ATTACH_HOST))
        return CUDA_ERROR_INVALID_VALUE;
    return allocate_on_host(MEMORY_MANAGED, bytes, address);
}

static struct allocation *starting_at(uint64_t address, unsigned kinds)
{
    struct allocation *found = memory_at(address);
    return found && found->address == address && (kinds >> found->kind) & 1 ? found : NULL;
}

/* A free waits for the owner's queued work, which may be using the memory. */
static CUresult release(uint64_t address, unsigned kinds)
{
    TRY(capture_allow_unsafe_call());
    struct allocation *allocation = starting_at(address, kinds);
    if (allocation && allocation->owner) {
        context_drain(allocation->owner);
        allocation = starting_at(address, kinds);
    }
    if (!allocation)
        return CUDA_ERROR_INVALID_VALUE;
    memory_remove(allocation);
    return CUDA_SUCCESS;
}

CUresult memory_free(CUdeviceptr address)
{
    unsigned kinds = 1U << MEMORY_PLAIN | 1U << MEMORY_POOLED | 1U << MEMORY_MANAGED;
    return address ? release(address, kinds) : CUDA_SUCCESS;
}

CUresult memory_info(size_t *free_bytes, size_t *total_bytes)
{
    if (free_bytes)
        *free_bytes = settings.model->total_bytes - machine_used_bytes(context_current()->card);
    if (total_bytes)
        *total_bytes = settings.model->total_bytes;
    return CUDA_SUCCESS;
}

CUresult memory_allocate_host(void **address, size_t bytes, unsigned flags)
{
    CUdeviceptr start = 0;
    if (!address || flags > KNOWN_HOST_FLAGS)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes)
        TRY(allocate_on_host(MEMORY_PINNED, bytes, &start));
    *address = as_pointer(start);
    return CUDA_SUCCESS;
}

CUresult memory_free_host(void *address)
{
    return address ? release((uintptr_t)address, 1U << MEMORY_PINNED) : CUDA_SUCCESS;
}

CUresult memory_register(void *address, size_t bytes, unsigned flags)
{
    uint64_t start = (uintptr_t)address;
    if (!address || bytes == 0 || flags > KNOWN_REGISTER_FLAGS || start >= FIRST_DEVICE_ADDRESS ||
        bytes > FIRST_DEVICE_ADDRESS - start)
        return CUDA_ERROR_INVALID_VALUE;
    if (ranges_find(&allocations, start, bytes))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add_owned(MEMORY_REGISTERED, start, storage_borrow(address, bytes), NULL);
    return CUDA_SUCCESS;
}

CUresult memory_unregister(void *address)
{
    if (!memory_at((uintptr_t)address))
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return release((uintptr_t)address, 1U << MEMORY_REGISTERED);
}

#include "cuda/memory/allocation.h"

#include "cuda/ranges.h"

#include <stdlib.h>

static struct ranges allocations;

void allocation_add(struct allocation fields)
{
    struct allocation *allocation = must_allocate(sizeof *allocation);
    *allocation = fields;
    ranges_add(&allocations, (struct range){fields.address, fields.storage->size, allocation});
}

void allocation_remove(struct allocation *allocation)
{
    ranges_remove(&allocations, allocation->address);
    if (allocation->destroy)
        allocation->destroy(allocation);
    piece_return(allocation->piece);
    storage_drop(allocation->storage);
    free(allocation);
}

void allocation_remove_owned(const struct context *context)
{
    const struct range *range = NULL;
    for (uint64_t address = 0; (range = ranges_next(&allocations, address));) {
        struct allocation *allocation = range->owner;
        address = range->start + range->bytes;
        if (allocation->owner == context)
            allocation_remove(allocation);
    }
}

bool allocation_any_managed(void)
{
    const struct range *range = NULL;
    for (uint64_t address = 0; (range = ranges_next(&allocations, address));) {
        if (((const struct allocation *)range->owner)->managed)
            return true;
        address = range->start + range->bytes;
    }
    return false;
}

struct allocation *allocation_overlapping(uint64_t address, uint64_t bytes)
{
    return ranges_find(&allocations, address, bytes);
}

struct allocation *allocation_at(uint64_t address)
{
    return allocation_overlapping(address, 1);
}

struct allocation *allocation_starting_at(uint64_t address, enum memory_kind kind)
{
    struct allocation *found = allocation_at(address);
    return found && found->address == address && found->kind == kind ? found : NULL;
}

CUresult allocation_find_word(uint64_t address, unsigned bytes, struct op *op)
{
    const struct allocation *found = allocation_at(address);
    if (!found || address % bytes || allocation_at(address + bytes - 1) != found)
        return CUDA_ERROR_INVALID_VALUE;
    if (!storage_map(found->storage))
        return CUDA_ERROR_OUT_OF_MEMORY;
    op->effect.to = (struct place){.storage = found->storage,
                                   .bytes = found->storage->bytes + (address - found->address)};
    op->effect.value_bytes = bytes;
    op->watched = allocation_host_sees(found);
    return CUDA_SUCCESS;
}

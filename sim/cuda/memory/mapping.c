#include "cuda/memory/mapping.h"

#include "cuda/device.h"
#include "cuda/memory/allocation.h"
#include "cuda/memory/physical.h"
#include "cuda/ranges.h"

#define MOST_RESERVED_BYTES (UINT64_C(1) << 46)

static struct ranges reservations;

CUresult mapping_reserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                         unsigned long long flags)
{
    if (!address || flags || bytes == 0 || bytes % BLOCK_BYTES || alignment & (alignment - 1))
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes > MOST_RESERVED_BYTES || alignment > MOST_RESERVED_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = space_on_device(bytes, alignment > BLOCK_BYTES ? alignment : BLOCK_BYTES).start;
    ranges_add(&reservations, (struct range){*address, bytes, NULL});
    return CUDA_SUCCESS;
}

/* Whether the bytes are whole blocks of reservations, which may be several that touch. */
static bool is_reserved(uint64_t address, uint64_t bytes)
{
    uint64_t end = address + bytes;
    if (end <= address || (address | bytes) % BLOCK_BYTES)
        return false;
    while (address < end) {
        const struct range *range = ranges_next(&reservations, address);
        if (!range || range->start > address)
            return false;
        address = range->start + range->bytes;
    }
    return true;
}

CUresult mapping_unreserve(CUdeviceptr address, size_t bytes)
{
    const struct range *range = ranges_next(&reservations, address);
    if (!range || range->start != address || range->bytes != bytes ||
        allocation_overlapping(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    ranges_remove(&reservations, address);
    space_release(&(struct space){.start = address, .bytes = bytes});
    return CUDA_SUCCESS;
}

static void destroy_mapping(struct allocation *mapping)
{
    physical_drop_mapping(mapping->source);
}

CUresult mapping_map(CUdeviceptr address, size_t bytes, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical_handle *memory = NULL;
    TRY(physical_find(handle, &memory));
    const struct physical *physical = memory->physical;
    if (flags || !is_reserved(address, bytes) || allocation_overlapping(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    if (offset || bytes != physical->bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    physical_add_mapping(memory);
    allocation_add((struct allocation){.kind = MEMORY_MAPPED,
                                       .address = address,
                                       .storage = storage_keep(physical->storage),
                                       .device = physical->on_host ? 0 : physical->prop.location.id,
                                       .on_host = physical->on_host,
                                       .source = memory,
                                       .destroy = destroy_mapping});
    return CUDA_SUCCESS;
}

static bool is_inside_mapping(uint64_t address)
{
    const struct allocation *mapping = allocation_at(address);
    return mapping && mapping->address != address;
}

CUresult mapping_unmap(CUdeviceptr address, size_t bytes)
{
    if (!is_reserved(address, bytes) || is_inside_mapping(address) ||
        is_inside_mapping(address + bytes))
        return CUDA_ERROR_INVALID_VALUE;
    for (struct allocation *mapping = NULL; (mapping = allocation_overlapping(address, bytes));)
        allocation_remove(mapping);
    return CUDA_SUCCESS;
}

CUresult mapping_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *list,
                            size_t count)
{
    if (!list || count == 0 || !is_reserved(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        if (list[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE)
            TRY(device_check(list[i].location.id));
    }
    for (uint64_t at = address; at < address + bytes;) {
        const struct allocation *mapping = allocation_at(at);
        if (!mapping)
            return CUDA_ERROR_INVALID_VALUE;
        at = mapping->address + mapping->storage->size;
    }
    return CUDA_SUCCESS;
}

CUresult mapping_retain(CUmemGenericAllocationHandle *handle, const void *address)
{
    const struct allocation *mapping = allocation_at((uintptr_t)address);
    if (!handle || !mapping || mapping->kind != MEMORY_MAPPED)
        return CUDA_ERROR_INVALID_VALUE;
    struct physical_handle *memory = mapping->source;
    memory->references++;
    *handle = (uintptr_t)memory->object.handle;
    return CUDA_SUCCESS;
}

/* Each handle, mapping and descriptor is an item, so they go in any order. */
#include "model.h"

#define SHARED_AS CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* Puts `source` back, with a new reference to the same memory if one was made. */
static bool derive(struct item source, bool made, enum kind kind, uint64_t number)
{
    stock_put(source);
    if (made)
        stock_put((struct item){kind, source.site, .number = number, .bytes = source.bytes});
    return made;
}

bool create_physical(struct worker *worker)
{
    CUmemGenericAllocationHandle handle = 0;
    uint64_t bytes = align_up_u64(some_bytes(worker), BLOCK_BYTES);
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .requestedHandleTypes = SHARED_AS,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->site->device}};
    if (!GRANTED(cuMemCreate(&handle, bytes, &prop, 0)))
        return false;
    stock_put((struct item){PHYSICAL, worker->site, .number = handle, .bytes = bytes});
    return true;
}

bool map_physical(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, PHYSICAL, &item))
        return false;
    CUdeviceptr address = 0;
    MUST(cuMemAddressReserve(&address, item.bytes, 0, 0, 0));
    bool mapped = GRANTED(cuMemMap(address, item.bytes, 0, item.number, 0));
    if (!mapped)
        MUST(cuMemAddressFree(address, item.bytes));
    return derive(item, mapped, MAPPING, address);
}

bool retain_physical(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, MAPPING, &item))
        return false;
    CUmemGenericAllocationHandle handle = 0;
    void *address = (void *)(uintptr_t)item.number; // NOLINT(performance-no-int-to-ptr)
    bool retained = GRANTED(cuMemRetainAllocationHandle(&handle, address));
    return derive(item, retained, PHYSICAL, handle);
}

bool export_physical(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, PHYSICAL, &item))
        return false;
    int fd = -1;
    bool exported = GRANTED(cuMemExportToShareableHandle(&fd, item.number, SHARED_AS, 0));
    return derive(item, exported, DESCRIPTOR, (uint64_t)fd);
}

bool import_physical(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, DESCRIPTOR, &item))
        return false;
    CUmemGenericAllocationHandle handle = 0;
    void *fd = (void *)(uintptr_t)item.number; // NOLINT(performance-no-int-to-ptr)
    bool imported = GRANTED(cuMemImportFromShareableHandle(&handle, fd, SHARED_AS));
    return derive(item, imported, PHYSICAL, handle);
}

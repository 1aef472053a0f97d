#include "tenant/memory/immovable.h"

#include "tenant/memory/arena.h"

/* Under session.lock. An address or a pool → how often it is open, its owner, and in the tag its
 * kind. What the host has no memory to note stays counted until the process ends. */
static struct map shared;

void immovable_count(enum immovable kind, int change)
{
    for (int level = 0; level < session.levels; level++)
        occupant_count(&session.presences[level], kind, change);
}

/* Ends a call's count, or makes it the count of what the call shared. Needs session.lock. */
static void note(enum immovable kind, uint64_t key, void *owner)
{
    const struct map_entry *known = key ? map_get(&shared, key) : NULL;
    if (!key || known)
        immovable_count(kind, -1);
    if (known && kind == IMMOVABLE_IMPORTED)
        map_adjust(&shared, key, 1);
    else if (key && !known)
        map_put(&shared, (struct map_entry){key, 1, owner, (int)kind});
}

static CUresult finish(enum immovable kind, uint64_t key, void *owner, CUresult result)
{
    book_lock();
    note(kind, key, owner);
    book_unlock();
    return result;
}

/* No call takes an export back, so it lasts as long as the allocation. */
CUresult immovable_export(cuIpcGetMemHandle_fn real, CUipcMemHandle *handle, CUdeviceptr address)
{
    immovable_count(IMMOVABLE_EXPORTED, 1);
    CUresult result = real(handle, address);
    book_lock();
    struct block block = result == CUDA_SUCCESS ? arena_around(address) : (struct block){0};
    note(IMMOVABLE_EXPORTED, block.span.start, block.arena);
    book_unlock();
    return result;
}

CUresult immovable_open(cuIpcOpenMemHandle_v2_fn real, CUdeviceptr *address, CUipcMemHandle handle,
                        unsigned flags)
{
    CUcontext context = NULL;
    driver.cuCtxGetCurrent(&context);
    immovable_count(IMMOVABLE_IMPORTED, 1);
    CUresult result = real(address, handle, flags);
    return finish(IMMOVABLE_IMPORTED, result == CUDA_SUCCESS ? *address : 0, context, result);
}

CUresult immovable_export_pool(cuMemPoolExportToShareableHandle_fn real, void *out,
                               CUmemoryPool pool, CUmemAllocationHandleType type,
                               unsigned long long flags)
{
    immovable_count(IMMOVABLE_EXPORTED, 1);
    CUresult result = real(out, pool, type, flags);
    return finish(IMMOVABLE_EXPORTED, result == CUDA_SUCCESS ? (uintptr_t)pool : 0, NULL, result);
}

CUresult immovable_import_pool(cuMemPoolImportFromShareableHandle_fn real, CUmemoryPool *pool,
                               void *handle, CUmemAllocationHandleType type,
                               unsigned long long flags)
{
    immovable_count(IMMOVABLE_IMPORTED, 1);
    CUresult result = real(pool, handle, type, flags);
    return finish(IMMOVABLE_IMPORTED, result == CUDA_SUCCESS ? (uintptr_t)*pool : 0, NULL, result);
}

void immovable_closed(CUdeviceptr address)
{
    book_lock();
    if (map_get(&shared, address) && map_adjust(&shared, address, -1)->number == 0)
        immovable_forget(address);
    book_unlock();
}

void immovable_forget(uint64_t key)
{
    struct map_entry entry;
    if (shared.count && map_take(&shared, key, &entry))
        immovable_count((enum immovable)entry.tag, -1);
}

void immovable_forget_in(const void *owner)
{
    size_t position = 0;
    for (const struct map_entry *entry = NULL;
         shared.count && (entry = map_next(&shared, &position));) {
        if (entry->pointer == owner) {
            immovable_count((enum immovable)entry->tag, -1);
            map_take_visited(&shared, &position);
        }
    }
}

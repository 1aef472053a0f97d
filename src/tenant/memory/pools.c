#include "tenant/memory/pools.h"

#include "base/alloc.h"
#include "tenant/capture.h"
#include "tenant/memory/home.h"
#include "tenant/memory/immovable.h"
#include "tenant/memory/pending.h"

#include <stdlib.h>
#include <string.h>

atomic_int pools_reserving;
static struct pool *pools;

enum {
    RECALLED_STREAMS = 64
};

static struct recalled {
    uint64_t key;
    struct pool *pool;
} recalled[RECALLED_STREAMS];

struct pool *pool_recall(uint64_t key)
{
    const struct recalled *entry = &recalled[hash_u64(key) % RECALLED_STREAMS];
    return entry->key == key ? entry->pool : NULL;
}

void pool_remember(uint64_t key, struct pool *pool)
{
    recalled[hash_u64(key) % RECALLED_STREAMS] = (struct recalled){key, pool};
}

void pools_changed(void)
{
    book_lock();
    memset(recalled, 0, sizeof recalled);
    book_unlock();
}

struct pool *pool_find(CUmemoryPool handle)
{
    struct pool *pool = pools;
    while (pool && (pool->handle != handle || pool->destroyed))
        pool = pool->next;
    return pool;
}

static bool add(CUmemoryPool handle, struct device *device, bool managed)
{
    book_lock();
    struct pool *pool = pool_find(handle);
    if (!pool && (pool = alloc_zeroed(1, sizeof *pool))) {
        struct charge none = {.device = device, .kind = MEMORY_POOLS, .unseen = managed};
        *pool = (struct pool){.handle = handle,
                              .stock.charge = none,
                              .arena = {.backing = none, .pool = pool},
                              .next = pools};
        pools = pool;
    }
    book_unlock();
    return pool != NULL;
}

/* Managed memory can move to the card wherever it starts, so it is charged to the current one. */
void pools_created(CUmemoryPool handle, CUmemLocation location, unsigned type)
{
    bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    struct place place = {0};
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        place.device = device_get(location.id);
    else if (managed && place_of(NULL, &place) == CUDA_SUCCESS && !place.device)
        place.device = device_get(0);
    if (place.device || (!managed && location.type != CU_MEM_LOCATION_TYPE_DEVICE))
        add(handle, place.device, managed);
}

bool pools_meet(CUmemoryPool handle, struct device *device)
{
    int count = 0;
    driver.cuDeviceGetCount(&count);
    for (int i = 0; i < count; i++) {
        CUdevice ordinal = (device->ordinal + i) % count;
        CUmemoryPool usual = NULL;
        if (driver.cuDeviceGetDefaultMemPool(&usual, ordinal) == CUDA_SUCCESS && usual == handle) {
            device = device_get(ordinal);
            return device && add(handle, device, false);
        }
    }
    uint64_t bytes = 0;
    CUstreamCaptureMode mode = capture_relax();
    CUresult result =
        driver.cuMemPoolGetAttribute(handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    capture_restore(mode);
    return result != CUDA_SUCCESS || add(handle, device, false);
}

bool pool_reserve(struct pool_call *call, uint64_t bytes)
{
    struct stock *stock = &call->pool->stock;
    if (!book_reserve(stock->charge.device, bytes))
        return false;
    call->draw = (struct draw){bytes, excess_u64(align_up_u64(call->bytes, CHUNK_BYTES), bytes)};
    stock_begin(stock, call->draw);
    return true;
}

static void set_reserve(struct pool *pool, uint64_t bytes)
{
    if (bytes < pool->stock.charge.bytes) {
        pool->holes.count = 0;
        arena_pass_time();
    }
    atomic_fetch_add(&pools_reserving, (bytes > 0) - (pool->stock.charge.bytes > 0));
    stock_set(&pool->stock, bytes);
}

/* Asked under the lock, so that two threads' answers are entered in the order they were given. */
OUT_OF_LINE uint64_t pool_refresh(struct pool *pool)
{
    uint64_t before_bytes = pool->stock.charge.bytes;
    uint64_t bytes = before_bytes;
    if (pool->destroyed || !pool->stock.charge.device)
        return 0;
    CUstreamCaptureMode mode = capture_relax();
    CUresult result =
        driver.cuMemPoolGetAttribute(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    capture_restore(mode);
    /* In doubt, it holds at least what it has handed out. */
    if (result != CUDA_SUCCESS)
        bytes = max_u64(before_bytes, align_up_u64(pool->arena.live_bytes, CHUNK_BYTES));
    if (bytes != before_bytes)
        set_reserve(pool, bytes);
    return excess_u64(bytes, before_bytes);
}

void pools_refresh(void)
{
    for (struct pool **link = &pools; *link;) {
        struct pool *pool = *link;
        if (pool->destroyed && pool->callers == 0 && pool->arena.live_count == 0) {
            *link = pool->next;
            arena_close(&pool->arena);
            free(pool);
            continue;
        }
        if (pool->stock.charge.bytes)
            pool_refresh(pool);
        if (atomic_load_explicit(&pending_count, memory_order_relaxed) == 0)
            pool->finished_frees = pool->frees;
        link = &pool->next;
    }
}

void pools_trim(struct device *device)
{
    CUstreamCaptureMode mode = capture_relax();
    book_lock();
    for (struct pool *pool = pools; pool; pool = pool->next) {
        if (pool->stock.charge.device == device && pool->stock.charge.bytes && !pool->destroyed)
            driver.cuMemPoolTrimTo(pool->handle, 0);
    }
    pools_refresh();
    book_unlock();
    capture_restore(mode);
}

/* The chunks that have no live allocation go back to the driver once their frees have finished. */
static void bury(struct pool *pool)
{
    if (!pool->stock.charge.device)
        return;
    arena_count_units(&pool->arena, CHUNK_BYTES);
    pool->arena.charged = true;
    struct charge rest = pool->stock.charge;
    rest.bytes = excess_u64(pool->arena.backing.bytes, pool->stock.charge.bytes);
    book_add(rest);
    rest.bytes = excess_u64(pool->stock.charge.bytes, pool->arena.backing.bytes);
    pending_defer(rest);
    atomic_fetch_sub(&pools_reserving, pool->stock.charge.bytes > 0);
    pool->stock.charge.bytes = 0;
}

/* The handle is not used from before the call, since the driver does not check it. */
CUresult pools_destroy(cuMemPoolDestroy_fn real, CUmemoryPool handle)
{
    book_lock();
    struct pool *pool = pool_find(handle);
    struct charge reserve = pool ? pool->stock.charge : (struct charge){0};
    if (pool) {
        memset(recalled, 0, sizeof recalled);
        pool->destroyed = true;
        pool->callers++;
    }
    if (reserve.device)
        book_begin_freeing(reserve);
    book_unlock();
    CUresult result = real(handle);

    book_lock();
    if (result == CUDA_SUCCESS)
        immovable_forget((uintptr_t)handle);
    if (reserve.device)
        book_end_freeing(reserve);
    if (pool) {
        pool->callers--;
        pool->destroyed = result == CUDA_SUCCESS;
        if (pool->destroyed)
            bury(pool);
        pools_refresh();
    }
    book_unlock();
    return result;
}

void pools_forget_streams(void)
{
    memset(recalled, 0, sizeof recalled);
    for (struct pool *pool = pools; pool; pool = pool->next)
        pool->holes.count = 0;
}

uint64_t pools_spare_bytes(const struct device *device)
{
    uint64_t bytes = 0;
    for (const struct pool *pool = pools; pool; pool = pool->next) {
        if (pool->stock.charge.device == device)
            bytes += excess_u64(pool->stock.charge.bytes, pool->arena.live_bytes);
    }
    return bytes;
}

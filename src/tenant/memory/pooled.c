#include "tenant/memory/pooled.h"

#include "base/format.h"
#include "base/log.h"
#include "tenant/capture.h"
#include "tenant/memory/await.h"
#include "tenant/memory/home.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/room.h"

#include <stdlib.h>

struct attempt {
    struct pool *pool; /* NULL: nothing to charge */
    struct device *device;
    uint64_t bytes;
    uint64_t reserved_bytes;
    bool unplaced;
    bool tight; /* it holds tight_lock */
};

/* Held from a survey until the allocation that relies on it is entered. It comes first. */
static pthread_mutex_t tight_lock = PTHREAD_MUTEX_INITIALIZER;

static bool reserve(struct attempt *attempt, uint64_t bytes)
{
    if (!book_reserve(attempt->device, bytes))
        return false;
    attempt->reserved_bytes = bytes;
    attempt->pool->callers_bytes += bytes;
    return true;
}

/* With every free finished, the driver fills holes and moves empty chunks before it takes more. */
static bool reserve_by_survey(struct attempt *attempt)
{
    struct pool *pool = attempt->pool;
    book_lock();
    pool_refresh(pool);
    struct span *live = arena_spans(&pool->arena);
    bool granted = false;
    if (live) {
        size_t count = pool->arena.live_count;
        uint64_t bytes = align_up_u64(attempt->bytes, ALIGNMENT_BYTES);
        uint64_t empty_bytes = excess_u64(pool->reserve.bytes, spans_backed_bytes(live, count));
        granted =
            reserve(attempt, excess_u64(holes_survey(&pool->holes, pool->base, live, count, bytes),
                                        empty_bytes));
    }
    book_unlock();
    free(live);
    return granted;
}

static bool reserve_near_quota(struct attempt *attempt)
{
    if (!room_is_within_reach(attempt->device, attempt->bytes))
        return false;
    bool finished = await_frees(attempt->device);
    pthread_mutex_lock(&tight_lock);
    bool granted = finished && reserve_by_survey(attempt);
    if (!granted) {
        pools_trim(attempt->device);
        granted = finished && reserve_by_survey(attempt);
    }
    if (!granted && !finished) {
        book_lock();
        granted = reserve(attempt, align_up_u64(attempt->bytes, CHUNK_BYTES));
        book_unlock();
    }
    attempt->tight = granted;
    if (!granted)
        pthread_mutex_unlock(&tight_lock);
    return granted;
}

/* Returns with session.lock held, and the pool found if it can be. */
static CUresult find_pool(struct attempt *attempt, CUmemoryPool handle, CUstream stream)
{
    CUcontext context = NULL;
    CUdevice ordinal = 0;
    bool placed = handle || (driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS &&
                             device_of_context(context, &ordinal) == CUDA_SUCCESS &&
                             driver.cuDeviceGetMemPool(&handle, ordinal) == CUDA_SUCCESS);
    book_lock();
    attempt->pool = placed ? pool_find(handle) : NULL;
    if (attempt->pool || !placed)
        return CUDA_SUCCESS;

    book_unlock();
    struct place place = {0};
    CUresult result = CUDA_SUCCESS;
    if (driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS)
        result = place_of(context, &place);
    if (place.device && !pools_meet(handle, place.device))
        result = device_refusal();
    book_lock();
    attempt->pool = pool_find(handle);
    return result;
}

/* A captured allocation takes memory when its graph is launched. */
static CUresult begin(struct attempt *attempt, CUmemoryPool handle, CUstream stream)
{
    if (attempt->bytes == 0 || (capture_possible() && capture_involves(stream)))
        return CUDA_SUCCESS;
    uint64_t key = stream_id_of(stream).key;
    CUresult result = find_pool(attempt, handle, stream);
    struct pool *pool = attempt->pool;
    attempt->unplaced = !pool;
    attempt->device = pool ? pool->reserve.device : NULL;
    if (!attempt->device) {
        attempt->pool = NULL;
        book_unlock();
        return result;
    }
    /* Another caller may be counting on the same hole. */
    bool fits_hole = pool->callers++ == 0 &&
                     holes_fit(&pool->holes, align_up_u64(attempt->bytes, ALIGNMENT_BYTES), key);
    bool granted = fits_hole || reserve(attempt, align_up_u64(attempt->bytes, CHUNK_BYTES));
    book_unlock();
    if (granted || reserve_near_quota(attempt))
        return CUDA_SUCCESS;

    book_lock();
    pool->callers--;
    book_unlock();
    return room_refuse((struct request){.device = attempt->device, .bytes = attempt->bytes});
}

/* Returns by how much the pool grew beyond all that was reserved for it, if that broke the quota.
 */
static uint64_t enter(const struct attempt *attempt, CUdeviceptr address)
{
    struct pool *pool = attempt->pool;
    if (address) {
        pool->base = pool->base ? min_u64(pool->base, address) : address;
        book_add(arena_enter(&pool->arena, address, attempt->bytes));
        holes_fill(&pool->holes,
                   (struct span){address, address + align_up_u64(attempt->bytes, ALIGNMENT_BYTES)});
    }
    uint64_t unforeseen_bytes = excess_u64(pool_refresh(pool), pool->callers_bytes);
    pool->callers_bytes -= attempt->reserved_bytes;
    pool->callers--;
    book_unreserve(attempt->device, attempt->reserved_bytes);
    return unforeseen_bytes && book_tightest(attempt->device).room_bytes < 0 ? unforeseen_bytes : 0;
}

static CUresult finish(const struct attempt *attempt, CUdeviceptr *address, CUresult result)
{
    if (!attempt->pool) {
        if (!attempt->unplaced || result != CUDA_SUCCESS || !place_was_missed())
            return result;
        driver.cuMemFree_v2(*address);
        *address = 0;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    book_lock();
    uint64_t unforeseen_bytes = enter(attempt, result == CUDA_SUCCESS ? *address : 0);
    bool undo = unforeseen_bytes && result == CUDA_SUCCESS;
    if (undo)
        arena_take(*address);
    book_unlock();
    if (undo) {
        log_line(LOG_INFO, "a pool grew by %s more than foreseen, and gives it back",
                 format_bytes(unforeseen_bytes).text);
        driver.cuMemFree_v2(*address);
        *address = 0;
    }
    if (unforeseen_bytes)
        pools_trim(attempt->device);
    if (attempt->tight)
        pthread_mutex_unlock(&tight_lock);
    return undo ? room_refuse((struct request){.device = attempt->device, .bytes = attempt->bytes})
                : result;
}

CUresult pooled_alloc(cuMemAllocAsync_fn real, CUstream stream0, CUdeviceptr *address, size_t bytes,
                      CUstream stream)
{
    if (!address)
        return real(address, bytes, stream);
    struct attempt attempt = {.bytes = bytes};
    CUresult result = begin(&attempt, NULL, stream ? stream : stream0);
    if (result == CUDA_SUCCESS)
        return finish(&attempt, address, real(address, bytes, stream));
    *address = 0;
    return result;
}

CUresult pooled_alloc_from(cuMemAllocFromPoolAsync_fn real, CUstream stream0, CUdeviceptr *address,
                           size_t bytes, CUmemoryPool pool, CUstream stream)
{
    if (!address || !pool)
        return real(address, bytes, pool, stream);
    struct attempt attempt = {.bytes = bytes};
    CUresult result = begin(&attempt, pool, stream ? stream : stream0);
    if (result == CUDA_SUCCESS)
        return finish(&attempt, address, real(address, bytes, pool, stream));
    *address = 0;
    return result;
}

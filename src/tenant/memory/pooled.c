#include "tenant/memory/pooled.h"

#include "base/format.h"
#include "base/log.h"
#include "tenant/capture.h"
#include "tenant/memory/home.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/room.h"
#include "tenant/memory/tight.h"
#include "tenant/partition/green.h"

struct allocation {
    struct pool_call call; /* with no pool, there is nothing to charge */
    bool unplaced;         /* we found no pool, so the driver should refuse the call */
    bool tight;            /* tight_end is due */
};

/* The pool that a stream's device allocates from; NULL if the driver does not say. */
static CUmemoryPool current_pool(CUstream stream)
{
    CUcontext context = NULL;
    CUdevice ordinal = 0;
    CUmemoryPool handle = NULL;
    bool found = green_stream_context(driver.cuStreamGetCtx, stream, &context) == CUDA_SUCCESS &&
                 device_of_context(context, &ordinal) == CUDA_SUCCESS &&
                 driver.cuDeviceGetMemPool(&handle, ordinal) == CUDA_SUCCESS;
    return found ? handle : NULL;
}

static CUresult meet(CUmemoryPool handle, CUstream stream)
{
    struct place place = {0};
    CUresult result = CUDA_SUCCESS;
    if (green_stream_context(driver.cuStreamGetCtx, stream, &place.context) == CUDA_SUCCESS)
        result = place_of(place.context, &place);
    bool missed = place.device && !pools_meet(handle, place.device);
    return missed && session_is_limited() ? CUDA_ERROR_OUT_OF_MEMORY : result;
}

/* For a pool that is new to us, or to the stream. It needs session.lock, and may let go of it
 * meanwhile. With NULL, *refusal says whether to fail the call or to leave it to the driver. */
RARE static struct pool *look_up(CUmemoryPool given, struct stream_id id, CUresult *refusal)
{
    CUmemoryPool handle = given ? given : current_pool(id.stream);
    struct pool *pool = pool_find(handle);
    if (pool && !given)
        pool_remember(id.key, pool);
    if (pool || !handle)
        return pool;
    book_unlock();
    *refusal = meet(handle, id.stream);
    book_lock();
    return pool_find(handle);
}

RARE static CUresult refuse(struct pool_call *call)
{
    struct request request = {.device = call->pool->stock.charge.device, .bytes = call->bytes};
    book_lock();
    call->pool->callers--;
    book_unlock();
    return room_refuse(request);
}

/* A captured allocation takes memory when its graph is launched. */
static CUresult begin(struct allocation *allocation, CUmemoryPool handle, CUstream stream)
{
    struct pool_call *call = &allocation->call;
    if (RARELY(call->bytes == 0 || (capture_possible() && capture_involves(stream))))
        return CUDA_SUCCESS;
    struct stream_id id = stream_id_of(stream);
    CUresult refusal = CUDA_SUCCESS;
    book_lock();
    struct pool *pool = handle ? pool_find(handle) : pool_recall(id.key);
    if (!pool)
        pool = look_up(handle, id, &refusal);
    if (RARELY(!pool || !pool->stock.charge.device)) {
        book_unlock();
        allocation->unplaced = !pool;
        return refusal;
    }
    call->pool = pool;
    /* Another caller may be counting on the same hole. */
    bool fits_hole = pool->callers++ == 0 &&
                     holes_fit(&pool->holes, align_up_u64(call->bytes, ALIGNMENT_BYTES), id.key);
    bool granted = pool_reserve(call, fits_hole ? 0 : align_up_u64(call->bytes, CHUNK_BYTES));
    book_unlock();
    if (granted)
        return CUDA_SUCCESS;
    allocation->tight = tight_reserve(call);
    return allocation->tight ? CUDA_SUCCESS : refuse(call);
}

/* Returns by how much the pool grew beyond all that was reserved for it, if that broke the quota.
 * Needs session.lock. */
static uint64_t enter(const struct pool_call *call, CUdeviceptr address)
{
    struct pool *pool = call->pool;
    bool in_hole = false;
    if (USUALLY(address)) {
        pool->base = pool->base ? min_u64(pool->base, address) : address;
        book_add(arena_enter(&pool->arena, address, call->bytes));
        in_hole = holes_fill(
            &pool->holes,
            (struct span){address, address + align_up_u64(call->bytes, ALIGNMENT_BYTES)});
    }
    uint64_t unforeseen_bytes =
        in_hole ? 0 : excess_u64(pool_refresh(pool), pool->stock.reserved_bytes);
    pool->callers--;
    stock_end(&pool->stock, call->draw);
    return unforeseen_bytes && book_tightest(pool->stock.charge.device).room_bytes < 0
               ? unforeseen_bytes
               : 0;
}

static void take_back(CUdeviceptr *address)
{
    driver.cuMemFree_v2(*address);
    *address = 0;
}

/* Ends a call in which the pool outgrew the quota. It needs session.lock, and releases it. */
RARE static CUresult undo(const struct allocation *allocation, CUdeviceptr *address,
                          CUresult result, uint64_t unforeseen_bytes)
{
    struct request request = {.device = allocation->call.pool->stock.charge.device,
                              .bytes = allocation->call.bytes};
    if (result == CUDA_SUCCESS)
        arena_take(*address);
    book_unlock();
    if (result == CUDA_SUCCESS) {
        log_line(LOG_INFO, "a pool grew by %s more than foreseen, and gives it back",
                 format_bytes(unforeseen_bytes).text);
        take_back(address);
    }
    pools_trim(request.device);
    if (allocation->tight)
        tight_end();
    return result == CUDA_SUCCESS ? room_refuse(request) : result;
}

RARE static CUresult finish_unplaced(CUdeviceptr *address, CUresult result)
{
    if (result != CUDA_SUCCESS || !place_was_missed())
        return result;
    take_back(address);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult finish(const struct allocation *allocation, CUdeviceptr *address, CUresult result)
{
    if (RARELY(!allocation->call.pool))
        return allocation->unplaced ? finish_unplaced(address, result) : result;
    book_lock();
    uint64_t unforeseen_bytes = enter(&allocation->call, result == CUDA_SUCCESS ? *address : 0);
    if (unforeseen_bytes)
        return undo(allocation, address, result, unforeseen_bytes);
    book_unlock();
    if (allocation->tight)
        tight_end();
    return result;
}

CUresult pooled_alloc(cuMemAllocAsync_fn real, CUstream stream0, CUdeviceptr *address, size_t bytes,
                      CUstream stream)
{
    if (!address)
        return real(address, bytes, stream);
    struct allocation allocation = {.call.bytes = bytes};
    CUresult result = begin(&allocation, NULL, stream ? stream : stream0);
    if (result == CUDA_SUCCESS)
        return finish(&allocation, address, real(address, bytes, stream));
    *address = 0;
    return result;
}

CUresult pooled_alloc_from(cuMemAllocFromPoolAsync_fn real, CUstream stream0, CUdeviceptr *address,
                           size_t bytes, CUmemoryPool pool, CUstream stream)
{
    if (!address || !pool)
        return real(address, bytes, pool, stream);
    struct allocation allocation = {.call.bytes = bytes};
    CUresult result = begin(&allocation, pool, stream ? stream : stream0);
    if (result == CUDA_SUCCESS)
        return finish(&allocation, address, real(address, bytes, pool, stream));
    *address = 0;
    return result;
}

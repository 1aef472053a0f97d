#include "tenant/memory/frees.h"

#include "tenant/capture.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"

/* A block leaves its arena before the call, since another thread may get the address at once. It
 * stays charged until the driver has answered. */
static struct block begin(CUdeviceptr address)
{
    struct block block = arena_take(address);
    if (block.arena)
        book_begin_freeing(block.freed);
    return block;
}

static void put_back(const struct block *block)
{
    book_remove(block->freed);
    if (!arena_is_open(block->arena))
        return;
    book_add(arena_enter(block->arena, block->span.start, block->bytes));
    if (block->arena->pool)
        pool_forget_holes(block->arena->pool);
}

CUresult frees_now(cuMemFree_v2_fn real, CUdeviceptr address)
{
    book_lock();
    struct block block = begin(address);
    bool pooled = block.arena && block.arena->pool;
    if (pooled)
        pool_note_free(block.arena->pool, block.span, HOLE_FOR_ANY_STREAM);
    book_unlock();
    CUresult result = real(address);
    if (!block.arena)
        return result;

    book_lock();
    book_end_freeing(block.freed);
    if (result == CUDA_SUCCESS)
        book_remove(block.freed);
    else
        put_back(&block);
    if (pooled)
        pools_refresh();
    book_unlock();
    return result;
}

CUresult frees_in_stream(cuMemFreeAsync_fn real, CUstream stream0, CUdeviceptr address,
                         CUstream stream)
{
    /* A captured free happens when its graph runs. */
    if (capture_possible() && capture_involves(stream ? stream : stream0))
        return real(address, stream);

    struct stream_id id = stream_id_of(stream ? stream : stream0);
    book_lock();
    struct block block = begin(address);
    if (block.arena && block.arena->pool)
        pool_note_free(block.arena->pool, block.span, id.key);
    else if (block.arena && block.freed.kind == MEMORY_GRAPHS)
        graph_memory_note_user(block.freed.device, id.key);
    /* A stream that is listed already is known to be good, and then one locking is enough. */
    bool noted = block.arena && block.freed.bytes == 0 && pending_renew(block.freed.device, id);
    book_unlock();
    CUresult result = real(address, stream);
    if (!block.arena || (noted && result == CUDA_SUCCESS))
        return result;

    book_lock();
    book_end_freeing(block.freed);
    if (result == CUDA_SUCCESS)
        pending_add(id, block.freed);
    else
        put_back(&block);
    book_unlock();
    return result;
}

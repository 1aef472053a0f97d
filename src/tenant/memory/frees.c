#include "tenant/memory/frees.h"

#include "tenant/capture.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"

/* A hole that another thread may have filled meanwhile, or given back, is not noted. */
static struct block take(CUdeviceptr address, uint32_t since, uint64_t stream_key)
{
    struct block block = arena_take_freed(address, since);
    if (block.arena && stream_key != HOLE_FOR_ANY_STREAM)
        block.arena->queues_frees = true;
    struct pool *pool = block.arena ? block.arena->pool : NULL;
    if (pool && stream_key != HOLE_FOR_ANY_STREAM)
        pool->recent_frees[pool->frees++ % RECENT_FREES] = block.span;
    if (pool && pool->callers == 0 && !arena_changed_since(since))
        holes_add(&pool->holes, (struct hole){block.span, stream_key});
    return block;
}

/* Whether what it lets go may also await the frees of other allocations, in any stream. */
static bool was_shared(const struct block *block)
{
    return block->arena->queues_frees &&
           (block->arena->pool || block->span.end - block->span.start < BLOCK_BYTES);
}

CUresult frees_now(cuMemFree_v2_fn real, CUdeviceptr address)
{
    book_lock();
    int ticket = arena_begin_freeing(address);
    book_unlock();
    uint32_t since = arena_expect_free(address);
    CUresult result = real(address);

    book_lock();
    arena_end_freeing(ticket);
    struct block block =
        result == CUDA_SUCCESS ? take(address, since, HOLE_FOR_ANY_STREAM) : (struct block){0};
    if (block.arena && was_shared(&block))
        pending_defer(block.freed);
    else if (block.arena)
        book_remove(block.freed);
    if (block.arena && block.arena->pool)
        pools_refresh();
    book_unlock();
    return result;
}

static void refund_later(const struct block *block, struct stream_id id)
{
    if (RARELY(block->freed.kind == MEMORY_GRAPHS))
        graph_memory_note_user(block->freed.device, id.key);
    struct pending *queued = pending_note(block->freed.device, id);
    if (block->freed.bytes == 0)
        return;
    if (was_shared(block))
        pending_defer(block->freed);
    else
        pending_defer_behind(queued, block->freed);
}

CUresult frees_in_stream(cuMemFreeAsync_fn real, CUstream stream0, CUdeviceptr address,
                         CUstream stream)
{
    /* A captured free happens when its graph runs. */
    if (RARELY(capture_possible()) && capture_involves(stream ? stream : stream0))
        return real(address, stream);
    atomic_fetch_add(&pending_calls_begun, 1);
    uint32_t since = arena_expect_free(address);
    CUresult result = real(address, stream);

    struct stream_id id = stream_id_of(stream ? stream : stream0);
    book_lock();
    pending_calls_ended++;
    struct block block = result == CUDA_SUCCESS ? take(address, since, id.key) : (struct block){0};
    if (USUALLY(block.arena))
        refund_later(&block, id);
    book_unlock();
    return result;
}

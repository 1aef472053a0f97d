#include "tenant/memory/tight.h"

#include "base/clock.h"
#include "tenant/memory/await.h"
#include "tenant/memory/room.h"

#include <stdlib.h>

#define NAP_NS (20 * MICROSECOND_NS)

enum {
    MOST_NAPS = 1000,
    MOST_TRIES = 4
};

/* Held from a survey until the allocation that relies on it is entered. It comes first. */
static pthread_mutex_t tight_lock = PTHREAD_MUTEX_INITIALIZER;

/* The pool's live allocations, and those whose frees may not be over; NULL if there are too many of
 * those. Needs session.lock. */
static struct span *taken_spans(const struct pool *pool, size_t *count)
{
    struct span *spans = pool->frees - pool->finished_frees <= RECENT_FREES
                             ? arena_spans(&pool->arena, RECENT_FREES)
                             : NULL;
    *count = pool->arena.live_count;
    if (!spans)
        return NULL;
    for (uint64_t i = pool->finished_frees; i < pool->frees; i++)
        spans[(*count)++] = pool->recent_frees[i % RECENT_FREES];
    spans_sort(spans, *count);
    *count = spans_join(spans, *count);
    return spans;
}

/* Once their frees have finished, the driver fills gaps and moves empty chunks before it takes
 * more. Other threads' calls are let finish first, since what they have taken would look empty. */
static bool reserve_by_survey(struct pool_call *call, bool awaited)
{
    struct pool *pool = call->pool;
    book_lock();
    for (int naps = 0; (pool->stock.relied_bytes || pool->stock.reserved_bytes) && naps < MOST_NAPS;
         naps++) {
        book_unlock();
        clock_sleep_ns(NAP_NS);
        book_lock();
    }
    pool_refresh(pool);
    size_t count = 0;
    struct span *taken = taken_spans(pool, &count);
    bool granted = false;
    if (taken) {
        uint64_t bytes = align_up_u64(call->bytes, ALIGNMENT_BYTES);
        uint64_t backed_bytes = spans_backed_bytes(taken, count);
        uint64_t empty_bytes =
            excess_u64(pool->stock.charge.bytes,
                       backed_bytes + pool->stock.reserved_bytes + pool->stock.relied_bytes);
        /* Frees that end meanwhile change which gap is smallest, but not the most that it can cost.
         */
        uint64_t added_bytes = awaited ? holes_survey(&pool->holes, pool->base, taken, count, bytes)
                                       : align_up_u64(bytes, CHUNK_BYTES);
        /* A chunk has gone with a free that we have yet to hear the end of. An allocation in one of
         * its holes would grow the pool unseen. */
        if (backed_bytes > pool->stock.charge.bytes)
            pool->holes.count = 0;
        granted = pool_reserve(call, excess_u64(added_bytes, empty_bytes));
    }
    book_unlock();
    free(taken);
    return granted;
}

static uint64_t frees_so_far(const struct pool *pool)
{
    book_lock();
    uint64_t frees = pool->frees;
    book_unlock();
    return frees;
}

/* Returns whether the pool's first `frees` frees are over. */
static bool await_pool(struct pool *pool, uint64_t frees)
{
    if (!await_frees(pool->stock.charge.device))
        return false;
    book_lock();
    pool->finished_frees = max_u64(pool->finished_frees, frees);
    book_unlock();
    return true;
}

/* Each way costs more than the last. The caller holds tight_lock. */
static bool reserve_after_wait(struct pool_call *call, bool finished)
{
    if (finished && reserve_by_survey(call, true))
        return true;
    pools_trim(call->pool->stock.charge.device);
    if (finished && reserve_by_survey(call, true))
        return true;
    book_lock();
    bool granted = pool_reserve(call, align_up_u64(call->bytes, CHUNK_BYTES));
    book_unlock();
    return granted;
}

bool tight_reserve(struct pool_call *call)
{
    struct pool *pool = call->pool;
    if (!room_is_within_reach(pool->stock.charge.device, call->bytes))
        return false;
    pthread_mutex_lock(&tight_lock);
    if (reserve_by_survey(call, false))
        return true;
    tight_end();

    for (int tries = 0; tries < MOST_TRIES; tries++) {
        uint64_t frees = frees_so_far(pool);
        bool finished = await_pool(pool, frees);
        pthread_mutex_lock(&tight_lock);
        if (reserve_after_wait(call, finished))
            return true;
        tight_end();
        if (!finished || frees_so_far(pool) == frees)
            break;
    }
    return false;
}

void tight_end(void)
{
    pthread_mutex_unlock(&tight_lock);
}

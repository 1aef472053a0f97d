#include "cuda/memory/heap.h"

#include "cuda/memory/pool.h"
#include "machine/machine.h"

#include <stdlib.h>

enum {
    OFFSET_KEY_BITS = 32
};

/* A range that was freed in a stream. */
struct freed {
    struct deferred deferred;
    struct heap *heap;
    uint64_t start, bytes;
};

static uint64_t size_key(const struct heap *heap, uint64_t start, uint64_t bytes)
{
    return bytes / ALIGNMENT_BYTES << OFFSET_KEY_BITS |
           (start - heap->space.start) / ALIGNMENT_BYTES;
}

static void add_pending(struct freed *freed)
{
    struct heap *heap = freed->heap;
    ranges_add(&heap->taken, (struct range){freed->start, freed->bytes, heap});
    ranges_add(&heap->pending,
               (struct range){size_key(heap, freed->start, freed->bytes), 1, freed});
}

static void remove_pending(const struct freed *freed)
{
    ranges_remove(&freed->heap->taken, freed->start);
    ranges_remove(&freed->heap->pending, size_key(freed->heap, freed->start, freed->bytes));
}

static void add_unseen(struct freed *freed)
{
    ranges_add(&freed->heap->unseen, (struct range){freed->start, freed->bytes, freed});
}

static void on_complete(struct deferred *deferred)
{
    remove_pending((struct freed *)deferred);
    add_unseen((struct freed *)deferred);
}

static void on_observed(struct deferred *deferred)
{
    struct freed *freed = (struct freed *)deferred;
    ranges_remove(&freed->heap->unseen, freed->start);
    freed->heap->may_have_spare = true;
    free(freed);
}

void heap_free(struct heap *heap, uint64_t address, struct stream *stream)
{
    uint64_t bytes = ranges_next(&heap->taken, address)->bytes;
    ranges_remove(&heap->taken, address);
    if (!stream) {
        heap->may_have_spare = true;
        return;
    }
    struct freed *freed = must_allocate(sizeof *freed);
    *freed =
        (struct freed){{.completed = on_complete, .observed = on_observed}, heap, address, bytes};
    add_pending(freed);
    deferred_queue(&freed->deferred, stream);
}

void heap_observe_complete(struct heap *heap)
{
    deferred_catch_up();
    for (struct deferred *deferred = NULL;
         (deferred = ranges_find(&heap->unseen, 0, UINT64_MAX));) {
        deferred_cancel(deferred);
        on_observed(deferred);
    }
}

/* Pending frees are never merged, with one another or with free room beside them. */
static bool reuse_pending(struct heap *heap, const struct stream *stream, uint64_t bytes,
                          uint64_t *address)
{
    const struct range *entry =
        ranges_next(&heap->pending, size_key(heap, heap->space.start, bytes));
    while (entry && !order_covers(&stream->order, entry->owner))
        entry = ranges_next(&heap->pending, entry->start + 1);
    if (!entry)
        return false;
    struct freed *freed = entry->owner;
    remove_pending(freed);
    *address = freed->start;
    ranges_add(&heap->taken, (struct range){freed->start, bytes, heap});
    freed->start += bytes;
    freed->bytes -= bytes;
    if (freed->bytes) {
        add_pending(freed);
    } else {
        deferred_cancel(&freed->deferred);
        free(freed);
    }
    return true;
}

static void keep_unseen_part(struct freed *whole, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    struct freed *part = must_allocate(sizeof *part);
    *part = (struct freed){.heap = whole->heap, .start = start, .bytes = end - start};
    deferred_copy(&part->deferred, &whole->deferred);
    add_unseen(part);
}

static void reuse_unseen(struct heap *heap, uint64_t start, uint64_t bytes)
{
    for (struct freed *freed = NULL; (freed = ranges_find(&heap->unseen, start, bytes));) {
        ranges_remove(&heap->unseen, freed->start);
        keep_unseen_part(freed, freed->start, start);
        keep_unseen_part(freed, start + bytes, freed->start + freed->bytes);
        deferred_cancel(&freed->deferred);
        free(freed);
    }
}

static bool chunk_holds(const struct heap *heap, size_t chunk, const struct ranges *ranges)
{
    return ranges_find(ranges, heap->space.start + (chunk * CHUNK_BYTES), CHUNK_BYTES);
}

/* Counts up to `wanted` backed chunks that could move elsewhere, and unmaps them if asked. */
static size_t find_movable(struct heap *heap, size_t wanted, bool unmap)
{
    size_t found = 0;
    for (size_t chunk = 0; chunk < heap->chunk_count && found < wanted; chunk++) {
        if (heap->backed[chunk] && !chunk_holds(heap, chunk, &heap->taken)) {
            heap->backed[chunk] = !unmap;
            found++;
        }
    }
    return found;
}

/* Backs a range that is already among those taken. */
static bool back(struct heap *heap, uint64_t start, uint64_t bytes)
{
    size_t first = (start - heap->space.start) / CHUNK_BYTES;
    size_t end = round_up(start + bytes - heap->space.start, CHUNK_BYTES) / CHUNK_BYTES;
    size_t missing = 0;
    for (size_t chunk = first; chunk < end; chunk++)
        missing += !heap->backed[chunk];
    size_t moved = find_movable(heap, missing, false);
    uint64_t more_bytes = (missing - moved) * CHUNK_BYTES;
    if (heap->reserved_bytes + more_bytes > heap->most_bytes)
        return false;
    /* A full card trims the other pools, and must leave this one the chunks just counted. */
    bool may_have_spare = heap->may_have_spare;
    heap->may_have_spare = false;
    bool paid =
        !more_bytes || heap->card == NO_CARD || pool_take_card_bytes(heap->card, more_bytes);
    heap->may_have_spare = may_have_spare;
    if (!paid)
        return false;
    find_movable(heap, moved, true);
    for (size_t chunk = first; chunk < end; chunk++)
        heap->backed[chunk] = true;
    heap->chunk_count = end > heap->chunk_count ? end : heap->chunk_count;
    heap->reserved_bytes += more_bytes;
    return true;
}

static bool reserve_addresses(struct heap *heap)
{
    uint64_t bytes = round_up(2 * settings.model->total_bytes, CHUNK_BYTES);
    if (heap->card != NO_CARD)
        heap->space = space_on_device(bytes, CHUNK_BYTES);
    else if (!space_on_host(bytes / 2, CHUNK_BYTES, &heap->space))
        return false;
    heap->backed = must_allocate(bytes / CHUNK_BYTES);
    return true;
}

CUresult heap_take(struct heap *heap, const struct stream *stream, uint64_t bytes,
                   uint64_t *address)
{
    if (bytes > heap->most_bytes || (!heap->backed && !reserve_addresses(heap)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    bytes = round_up(bytes, ALIGNMENT_BYTES);
    if (heap->pending.root)
        deferred_catch_up();
    if (order_covers_any_pending(&stream->order) && reuse_pending(heap, stream, bytes, address))
        return CUDA_SUCCESS;
    /* The real driver chooses by size alone, even where another gap would need no more chunks. */
    uint64_t start = ranges_smallest_gap(&heap->taken, heap->space.start, bytes);
    if (start + bytes > heap->space.start + heap->space.bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    ranges_add(&heap->taken, (struct range){start, bytes, heap});
    if (!back(heap, start, bytes)) {
        ranges_remove(&heap->taken, start);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    reuse_unseen(heap, start, bytes);
    *address = start;
    return CUDA_SUCCESS;
}

void heap_trim(struct heap *heap, uint64_t keep_bytes)
{
    if (!heap->may_have_spare)
        return;
    for (size_t chunk = heap->chunk_count; chunk-- > 0 && heap->reserved_bytes;) {
        if (heap->reserved_bytes - CHUNK_BYTES < keep_bytes)
            return;
        if (!heap->backed[chunk] || chunk_holds(heap, chunk, &heap->taken) ||
            chunk_holds(heap, chunk, &heap->unseen))
            continue;
        heap->backed[chunk] = false;
        heap->reserved_bytes -= CHUNK_BYTES;
        if (heap->card != NO_CARD)
            machine_return_bytes(heap->card, CHUNK_BYTES);
    }
    heap->may_have_spare = false;
}

bool heap_destroy(struct heap *heap)
{
    if (heap->taken.root || heap->unseen.root)
        return false;
    heap_trim(heap, 0);
    space_release(&heap->space);
    free(heap->backed);
    return true;
}

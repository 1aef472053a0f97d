/* This process's live allocations by address, each in the arena that it came from. The caller holds
 * session.lock. */
#ifndef TRANCHE_TENANT_MEMORY_ARENA_H
#define TRANCHE_TENANT_MEMORY_ARENA_H

#include "base/map.h"
#include "policy/holes.h"
#include "tenant/memory/book.h"

/* The driver packs allocations at multiples of this. */
#define ALIGNMENT_BYTES UINT64_C(512)

struct pool;

struct arena {
    /* Its bytes are those of the units that live allocations touch. */
    struct charge backing;
    uint64_t unit_bytes; /* 0 in a pool, which does not count them */
    /* The driver says what a pool or the graphs reserve. Other arenas are charged their backing. */
    bool charged;
    struct pool *pool;
    bool queues_frees; /* it has had a free in a stream */

    uint64_t live_bytes;
    size_t live_count;
    struct map shared_units; /* how many allocations begin or end in each */
};

struct block {
    struct arena *arena; /* NULL: we know of no allocation there */
    struct span span;
    struct charge freed; /* what its going takes off the book; the caller sees to that */
};

/* Forgets its allocations, and refunds them if it is charged. */
void arena_close(struct arena *arena);

/* Whether the host has the memory to enter one more allocation, and later to refund it. */
bool arena_make_room(struct arena *arena);

/* Enters an allocation, and returns what that adds to the book; the caller sees to that. */
struct charge arena_enter(struct arena *arena, CUdeviceptr address, uint64_t bytes);

struct block arena_take(CUdeviceptr address);

/* An allocation is taken out after the driver has freed it, so that its record is fetched while the
 * driver works. Another thread may have the address by then, so the first function, which needs no
 * lock, notes the time, and the second takes nothing that was entered since. */
uint32_t arena_expect_free(CUdeviceptr address);
struct block arena_take_freed(CUdeviceptr address, uint32_t since);

/* Whether anything was entered since, or arena_pass_time was called. */
bool arena_changed_since(uint32_t since);
uint32_t arena_pass_time(void);

/* Around a call that may return the allocation's memory at once. The first returns a ticket. */
int arena_begin_freeing(CUdeviceptr address);
void arena_end_freeing(int ticket);

/* The most that such calls may have returned so far. */
uint64_t arena_freeing_bytes(const struct device *device);

const struct arena *arena_at(CUdeviceptr address);

/* The allocation that an address lies in. Slow unless that is its start. */
struct block arena_around(CUdeviceptr address);

/* Starts counting the units of the allocations that it already has. */
void arena_count_units(struct arena *arena, uint64_t unit_bytes);

/* Its live_count allocations, with room for more, for the caller to free; NULL without host memory.
 */
struct span *arena_spans(const struct arena *arena, size_t more);

void spans_sort(struct span *spans, size_t count);

#endif

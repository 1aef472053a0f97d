#include "tenant/memory/arena.h"

#include "base/alloc.h"
#include "tenant/memory/immovable.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_FREEING = 64
};

static struct map blocks; /* address → bytes, arena, and in the tag the time of its entry */
static _Atomic uint32_t current_time;
static _Atomic uintptr_t table_address; /* copies from `blocks`, for readers without the lock */
static _Atomic size_t table_capacity;
static CUdeviceptr freeing[MOST_FREEING];

static void note_pool_use(const struct arena *arena, uint64_t plus, uint64_t minus)
{
    struct device *device = arena->backing.device;
    if (arena->backing.kind == MEMORY_POOLS)
        book_set_pool_use(device, book_of(device)->pool_in_use_bytes + plus - minus);
}

/* Of an arena's memory, only the managed kind is left out of the driver's figure. */
static void note_managed(const struct arena *arena, int change)
{
    if (RARELY(arena->backing.unseen))
        immovable_count(IMMOVABLE_MANAGED, change);
}

bool arena_make_room(struct arena *arena)
{
    return map_make_room(&blocks, 1) && map_make_room(&arena->shared_units, 2);
}

void arena_close(struct arena *arena)
{
    note_managed(arena, -(int)arena->live_count);
    immovable_forget_in(arena);
    if (arena->live_count)
        note_pool_use(arena, 0, map_take_all(&blocks, arena));
    map_clear(&arena->shared_units);
    if (arena->charged)
        book_remove(arena->backing);
}

/* Returns whether the unit had no user before, or has none now. Without host memory to count its
 * users, a unit stays charged. */
OUT_OF_LINE static bool share_unit(struct arena *arena, uint64_t unit, bool entering)
{
    struct map_entry entry = {.key = unit + 1};
    const struct map_entry *found = map_get(&arena->shared_units, entry.key);
    if (!found && !entering)
        return false;
    entry.number = (found ? found->number : 0) + (entering ? 1 : UINT64_MAX);
    if (entry.number == 0)
        return map_take(&arena->shared_units, entry.key, &entry);
    map_put(&arena->shared_units, entry);
    return !found;
}

/* Only the units at its two ends can hold other allocations. */
static uint64_t units_of(struct arena *arena, struct span span, bool entering)
{
    if (!arena->unit_bytes)
        return 0;
    int shift = __builtin_ctzll(arena->unit_bytes);
    uint64_t first = span.start >> shift;
    uint64_t last = (span.end - 1) >> shift;
    uint64_t units = share_unit(arena, first, entering);
    if (last > first)
        units += last - first - 1 + share_unit(arena, last, entering);
    return units << shift;
}

static struct span span_of(const struct map_entry *entry)
{
    return (struct span){entry->key, entry->key + align_up_u64(entry->number, ALIGNMENT_BYTES)};
}

/* What a change of its backing means for the book. */
static struct charge charge_of(const struct arena *arena, uint64_t bytes)
{
    struct charge charge = arena->backing;
    charge.bytes = arena->charged ? bytes : 0;
    return charge;
}

/* Takes an allocation out of its arena. The caller sees to the table. */
static struct block leave(const struct map_entry *entry)
{
    struct arena *arena = entry->pointer;
    struct span span = span_of(entry);
    uint64_t unbacked_bytes = units_of(arena, span, false);
    arena->backing.bytes -= unbacked_bytes;
    arena->live_bytes -= entry->number;
    arena->live_count--;
    note_managed(arena, -1);
    immovable_forget(entry->key);
    note_pool_use(arena, 0, entry->number);
    return (struct block){arena, span, charge_of(arena, unbacked_bytes)};
}

struct block arena_take(CUdeviceptr address)
{
    struct map_entry entry;
    return map_take(&blocks, address, &entry) ? leave(&entry) : (struct block){0};
}

uint32_t arena_pass_time(void)
{
    uint32_t time = atomic_load_explicit(&current_time, memory_order_relaxed) + 1;
    atomic_store_explicit(&current_time, time, memory_order_release);
    return time;
}

/* The driver gave its address out again, so it was freed by a route that we do not see. */
RARE static void refund_stale(const struct map_entry *entry)
{
    book_remove(leave(entry).freed);
}

struct charge arena_enter(struct arena *arena, CUdeviceptr address, uint64_t bytes)
{
    struct map_entry entry = {address, bytes, arena, (int)arena_pass_time()};
    /* If the host is out of memory, the allocation stays charged for as long as its arena. */
    struct map_entry *place = map_claim(&blocks, address);
    if (place) {
        if (place->pointer)
            refund_stale(place);
        *place = entry;
        atomic_store_explicit(&table_address, (uintptr_t)blocks.entries, memory_order_relaxed);
        atomic_store_explicit(&table_capacity, blocks.capacity, memory_order_relaxed);
        arena->live_bytes += bytes;
        arena->live_count++;
        note_managed(arena, 1);
        note_pool_use(arena, bytes, 0);
    }
    uint64_t backed_bytes = units_of(arena, span_of(&entry), true);
    arena->backing.bytes += backed_bytes;
    return charge_of(arena, backed_bytes);
}

uint32_t arena_expect_free(CUdeviceptr address)
{
    map_prefetch(atomic_load_explicit(&table_address, memory_order_relaxed),
                 atomic_load_explicit(&table_capacity, memory_order_relaxed), address);
    return atomic_load_explicit(&current_time, memory_order_acquire);
}

bool arena_changed_since(uint32_t since)
{
    return atomic_load_explicit(&current_time, memory_order_relaxed) != since;
}

struct block arena_take_freed(CUdeviceptr address, uint32_t since)
{
    uint32_t made = atomic_load_explicit(&current_time, memory_order_relaxed) - since;
    const struct map_entry *entry = made ? map_get(&blocks, address) : NULL;
    bool is_newer = entry && (uint32_t)entry->tag - since - 1 < made;
    return is_newer ? (struct block){0} : arena_take(address);
}

int arena_begin_freeing(CUdeviceptr address)
{
    int ticket = 0;
    while (ticket < MOST_FREEING && freeing[ticket])
        ticket++;
    if (ticket < MOST_FREEING)
        freeing[ticket] = address;
    return address ? ticket : MOST_FREEING;
}

void arena_end_freeing(int ticket)
{
    if (ticket < MOST_FREEING)
        freeing[ticket] = 0;
}

uint64_t arena_freeing_bytes(const struct device *device)
{
    uint64_t bytes = 0;
    for (int ticket = 0; ticket < MOST_FREEING; ticket++) {
        const struct map_entry *entry = freeing[ticket] ? map_get(&blocks, freeing[ticket]) : NULL;
        const struct arena *arena = entry ? entry->pointer : NULL;
        if (!arena || !arena->charged || arena->backing.device != device || arena->backing.unseen)
            continue;
        struct span span = span_of(entry);
        bytes += align_up_u64(span.end, arena->unit_bytes) - (span.start & -arena->unit_bytes);
    }
    return bytes;
}

const struct arena *arena_at(CUdeviceptr address)
{
    const struct map_entry *entry = map_get(&blocks, address);
    return entry ? entry->pointer : NULL;
}

struct block arena_around(CUdeviceptr address)
{
    const struct map_entry *entry = map_get(&blocks, address);
    size_t position = 0;
    if (!entry) {
        do
            entry = map_next(&blocks, &position);
        while (entry && address - entry->key >= entry->number);
    }
    return entry ? (struct block){.arena = entry->pointer, .span = span_of(entry)}
                 : (struct block){0};
}

static const struct map_entry *next_of(const struct arena *arena, size_t *position)
{
    const struct map_entry *entry = NULL;
    do
        entry = arena->live_count ? map_next(&blocks, position) : NULL;
    while (entry && entry->pointer != arena);
    return entry;
}

void arena_count_units(struct arena *arena, uint64_t unit_bytes)
{
    arena->unit_bytes = unit_bytes;
    size_t position = 0;
    for (const struct map_entry *entry = NULL; (entry = next_of(arena, &position));)
        arena->backing.bytes += units_of(arena, span_of(entry), true);
}

static int by_start(const void *a, const void *b)
{
    uint64_t left = ((const struct span *)a)->start;
    uint64_t right = ((const struct span *)b)->start;
    return (left > right) - (left < right);
}

void spans_sort(struct span *spans, size_t count)
{
    int saved_errno = errno;
    if (count > 1)
        qsort(spans, count, sizeof *spans, by_start);
    errno = saved_errno;
}

struct span *arena_spans(const struct arena *arena, size_t more)
{
    struct span *spans = alloc_zeroed(arena->live_count + more, sizeof *spans);
    size_t position = 0;
    size_t count = 0;
    for (const struct map_entry *entry = NULL; spans && (entry = next_of(arena, &position));)
        spans[count++] = span_of(entry);
    return spans;
}

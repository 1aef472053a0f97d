#include "cuda/memory/arena.h"

#include "cuda/device.h"
#include "cuda/memory/pool.h"
#include "cuda/ranges.h"
#include "engine/waiting.h"
#include "machine/machine.h"

#include <stdlib.h>
#include <string.h>

enum attribute {
    USED,
    USED_PEAK,
    RESERVED,
    RESERVED_PEAK,
    ATTRIBUTE_COUNT
};

struct chunk {
    struct chunk *next;
    struct arena *arena; /* that it is mapped into, if any */
    size_t index;        /* there */
    bool used;           /* an allocation has lain in it */
    const void *stream;  /* the handle of the last to use it */
    struct mark *mark;   /* the end of that use */
};

struct arena {
    int references;
    CUdevice device;
    struct space space;
    uint64_t top_bytes;
    size_t chunk_count; /* that it needs */
    struct chunk **chunks;
    struct ranges live;
};

static struct chunk *chunks[MAX_CARDS]; /* by device */
static uint64_t values[MAX_CARDS][ATTRIBUTE_COUNT];

struct arena *arena_new(CUdevice device)
{
    struct arena *arena = must_allocate(sizeof *arena);
    arena->references = 1;
    arena->device = device;
    arena->space = space_on_device(2 * settings.model->total_bytes, CHUNK_BYTES);
    return arena;
}

struct arena *arena_keep(struct arena *arena)
{
    if (arena)
        arena->references++;
    return arena;
}

static void unmap(struct chunk *chunk)
{
    if (chunk && chunk->arena) {
        chunk->arena->chunks[chunk->index] = NULL;
        chunk->arena = NULL;
    }
}

void arena_drop(struct arena *arena)
{
    if (!arena || --arena->references > 0)
        return;
    for (size_t i = 0; i < arena->chunk_count; i++)
        unmap(arena->chunks[i]);
    for (struct allocation *slot = NULL;
         (slot = allocation_overlapping(arena->space.start, arena->space.bytes));)
        allocation_remove(slot);
    space_release(&arena->space);
    free(arena->chunks);
    free(arena);
}

CUdevice arena_device(const struct arena *arena)
{
    return arena->device;
}

uint64_t arena_start(const struct arena *arena)
{
    return arena->space.start;
}

struct arena *arena_at(uint64_t address)
{
    const struct allocation *slot = allocation_at(address);
    return slot && slot->kind == MEMORY_GRAPH ? slot->source : NULL;
}

CUresult arena_extend(struct arena *arena, uint64_t bytes, uint64_t *address)
{
    if (bytes > arena->space.bytes - arena->top_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    bytes = round_up(bytes, ALIGNMENT_BYTES);
    *address = arena->space.start + arena->top_bytes;
    arena->top_bytes += bytes;
    /* It grows by the whole allocation, however much room was left. */
    bool fits = arena->top_bytes <= arena->chunk_count * CHUNK_BYTES;
    for (uint64_t added = 0; !fits && added < bytes; added += CHUNK_BYTES) {
        arena->chunks = must_grow(arena->chunks, arena->chunk_count, sizeof(struct chunk *));
        arena->chunks[arena->chunk_count++] = NULL;
    }
    allocation_add((struct allocation){.kind = MEMORY_GRAPH,
                                       .address = *address,
                                       .storage = storage_new(bytes),
                                       .device = arena->device,
                                       .source = arena});
    return CUDA_SUCCESS;
}

static bool holds_live(const struct chunk *chunk)
{
    const struct arena *arena = chunk->arena;
    return arena && ranges_find(&arena->live, arena->space.start + (chunk->index * CHUNK_BYTES),
                                CHUNK_BYTES);
}

static bool can_move(const struct chunk *chunk, const struct arena *to, const struct stream *stream)
{
    return chunk->arena != to && !holds_live(chunk) &&
           (chunk->stream == stream->object.handle || mark_reached(chunk->mark));
}

static void count_bytes(CUdevice device)
{
    uint64_t *value = values[device];
    value[USED] = value[RESERVED] = 0;
    for (const struct chunk *chunk = chunks[device]; chunk; chunk = chunk->next) {
        value[RESERVED] += CHUNK_BYTES;
        value[USED] += chunk->used ? CHUNK_BYTES : 0;
    }
    for (; value < values[device] + ATTRIBUTE_COUNT; value += 2)
        value[1] = value[0] > value[1] ? value[0] : value[1];
}

/* Adds to the device's chunks until `wanted` of them can move to the arena. */
static CUresult provide(const struct arena *arena, const struct stream *stream, size_t wanted)
{
    struct chunk **link = &chunks[arena->device];
    for (; *link; link = &(*link)->next)
        wanted -= wanted && can_move(*link, arena, stream);
    if (wanted && !pool_take_card_bytes(device_card(arena->device), wanted * CHUNK_BYTES))
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (; wanted > 0; wanted--, link = &(*link)->next)
        *link = must_allocate(sizeof **link);
    return CUDA_SUCCESS;
}

CUresult arena_map(struct arena *arena, const struct stream *stream)
{
    size_t missing = 0;
    for (size_t i = 0; i < arena->chunk_count; i++)
        missing += !arena->chunks[i];
    if (missing == 0)
        return CUDA_SUCCESS;
    advance_and_wake();
    TRY(provide(arena, stream, missing));
    size_t index = 0;
    for (struct chunk *chunk = chunks[arena->device]; chunk && missing; chunk = chunk->next) {
        if (!can_move(chunk, arena, stream))
            continue;
        while (arena->chunks[index])
            index++;
        unmap(chunk);
        chunk->arena = arena;
        chunk->index = index;
        chunk->used |= index * CHUNK_BYTES < arena->top_bytes;
        arena->chunks[index] = chunk;
        missing--;
    }
    count_bytes(arena->device);
    return CUDA_SUCCESS;
}

static void occupy(struct arena *arena, size_t first, size_t end, struct stream *stream)
{
    struct mark *mark = stream_mark(stream);
    for (size_t i = first; i < end; i++) {
        struct chunk *chunk = arena->chunks[i];
        if (!chunk)
            continue;
        mark_drop(chunk->mark);
        chunk->mark = mark_keep(mark);
        chunk->stream = stream->object.handle;
    }
    mark_drop(mark);
}

void arena_occupy(struct arena *arena, struct stream *stream)
{
    occupy(arena, 0, arena->chunk_count, stream);
}

bool arena_is_live(const struct arena *arena, uint64_t address)
{
    const struct range *range = ranges_next(&arena->live, address);
    return range && range->start == address;
}

void arena_allocate(struct arena *arena, uint64_t address, uint64_t bytes)
{
    ranges_add(&arena->live, (struct range){address, bytes, arena_keep(arena)});
}

CUresult arena_free(uint64_t address, struct stream *stream)
{
    struct arena *arena = arena_at(address);
    if (!arena || !arena_is_live(arena, address))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t offset = address - arena->space.start;
    uint64_t end = round_up(offset + ranges_next(&arena->live, address)->bytes, CHUNK_BYTES);
    if (stream)
        occupy(arena, offset / CHUNK_BYTES, end / CHUNK_BYTES, stream);
    ranges_remove(&arena->live, address);
    arena_drop(arena);
    return CUDA_SUCCESS;
}

CUresult arena_trim(CUdevice device)
{
    TRY(device_check(device));
    advance_and_wake();
    for (struct chunk **link = &chunks[device]; *link;) {
        struct chunk *chunk = *link;
        if (holds_live(chunk) || !mark_reached(chunk->mark)) {
            link = &chunk->next;
            continue;
        }
        *link = chunk->next;
        unmap(chunk);
        mark_drop(chunk->mark);
        free(chunk);
        machine_return_bytes(device_card(device), CHUNK_BYTES);
    }
    count_bytes(device);
    return CUDA_SUCCESS;
}

CUresult arena_get_attribute(CUdevice device, int attribute, void *value)
{
    TRY(device_check(device));
    if (!value || attribute < 0 || attribute >= ATTRIBUTE_COUNT)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(value, &values[device][attribute], sizeof(uint64_t));
    return CUDA_SUCCESS;
}

CUresult arena_set_attribute(CUdevice device, int attribute, const void *value)
{
    TRY(device_check(device));
    if (!value || (attribute != USED_PEAK && attribute != RESERVED_PEAK) ||
        memcmp(value, &(uint64_t){0}, sizeof(uint64_t)) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    values[device][attribute] = values[device][attribute - 1];
    return CUDA_SUCCESS;
}

#include "cuda/pool.h"

#include "base/units.h"
#include "cuda/capture.h"
#include "cuda/device.h"
#include "cuda/memory.h"
#include "machine/machine.h"

#include <string.h>

#define CHUNK_BYTES (32 * MIB)

enum {
    TYPE_PINNED = 1,
    LAST_HOST_LOCATION = 4
};

/* The first three are switches, of type int. */
enum attribute {
    LAST_SWITCH = 3,
    THRESHOLD,
    RESERVED,
    RESERVED_PEAK,
    USED,
    USED_PEAK,
    ATTRIBUTE_COUNT
};

struct pool {
    struct object object;
    struct pool *next;
    CUdevice device;
    bool on_host;   /* takes none of the card's memory */
    bool built_in;  /* cannot be destroyed */
    bool destroyed; /* but still has allocations */
    uint64_t most_bytes, placed_bytes;
    uint64_t values[ATTRIBUTE_COUNT];
};

static struct pool *pools;
static struct pool *defaults[MAX_CARDS], *chosen[MAX_CARDS], *for_graphs[MAX_CARDS];

static struct pool *new_pool(CUdevice device)
{
    struct pool *pool = object_new(HANDLE_POOL, sizeof *pool, NULL, NULL);
    pool->device = device;
    pool->most_bytes = settings.model->total_bytes;
    for (int i = 1; i <= LAST_SWITCH; i++)
        pool->values[i] = 1;
    pool->next = pools;
    pools = pool;
    return pool;
}

static struct pool *built_in(struct pool **table, CUdevice device)
{
    if (!table[device]) {
        table[device] = new_pool(device);
        table[device]->built_in = true;
        table[device]->values[THRESHOLD] = table == for_graphs ? UINT64_MAX : 0;
    }
    return table[device];
}

static struct pool *current_pool(CUdevice device)
{
    return chosen[device] ? chosen[device] : built_in(defaults, device);
}

static CUresult find_pool(CUmemoryPool handle, struct pool **pool)
{
    *pool = object_find(HANDLE_POOL, handle);
    return *pool && !(*pool)->destroyed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void trim(struct pool *pool, uint64_t keep_bytes)
{
    uint64_t *reserved = &pool->values[RESERVED];
    keep_bytes = min_u64(keep_bytes, *reserved);
    keep_bytes =
        round_up(keep_bytes > pool->placed_bytes ? keep_bytes : pool->placed_bytes, CHUNK_BYTES);
    if (!pool->on_host)
        machine_return_bytes(device_card(pool->device), *reserved - keep_bytes);
    *reserved = keep_bytes;
}

void pool_release_spare(void)
{
    for (struct pool *pool = pools; pool; pool = pool->next)
        trim(pool, pool->values[THRESHOLD]);
}

bool pool_take_card_bytes(int card, uint64_t bytes)
{
    if (machine_take_bytes(card, bytes))
        return true;
    for (struct pool *pool = pools; pool; pool = pool->next)
        trim(pool, 0);
    return machine_take_bytes(card, bytes);
}

static void delete_if_unused(struct pool *pool)
{
    if (!pool->destroyed || pool->placed_bytes)
        return;
    trim(pool, 0);
    struct pool **link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    object_delete(pool);
}

void pool_take_back(struct pool *pool, size_t bytes)
{
    pool->values[USED] -= bytes;
    pool->placed_bytes -= round_up(bytes, ALIGNMENT_BYTES);
    delete_if_unused(pool);
}

CUresult pool_create(CUmemoryPool *handle, const CUmemPoolProps *props)
{
    if (!handle || !props || props->allocType != TYPE_PINNED || !props->location.type ||
        (unsigned)props->location.type > LAST_HOST_LOCATION)
        return CUDA_ERROR_INVALID_VALUE;
    bool on_host = props->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    if (!on_host && device_check(props->location.id) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    struct pool *pool = new_pool(on_host ? 0 : props->location.id);
    pool->on_host = on_host;
    if (props->maxSize)
        pool->most_bytes = round_up(min_u64(props->maxSize, pool->most_bytes), CHUNK_BYTES);
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

CUresult pool_destroy(CUmemoryPool handle)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    if (pool->built_in)
        return CUDA_ERROR_INVALID_VALUE;
    if (chosen[pool->device] == pool)
        chosen[pool->device] = NULL;
    pool->destroyed = true;
    delete_if_unused(pool);
    return CUDA_SUCCESS;
}

CUresult pool_default(CUmemoryPool *handle, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(handle, built_in(defaults, device)->object.handle);
}

CUresult pool_get_current(CUmemoryPool *handle, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(handle, current_pool(device)->object.handle);
}

CUresult pool_set_current(CUdevice device, CUmemoryPool handle)
{
    struct pool *pool = NULL;
    TRY(device_check(device));
    TRY(find_pool(handle, &pool));
    if (pool->on_host || pool->device != device)
        return CUDA_ERROR_INVALID_VALUE;
    chosen[device] = pool;
    return CUDA_SUCCESS;
}

CUresult pool_trim(CUmemoryPool handle, size_t keep_bytes)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    trim(pool, keep_bytes);
    return CUDA_SUCCESS;
}

CUresult pool_trim_graphs(CUdevice device)
{
    TRY(device_check(device));
    trim(built_in(for_graphs, device), 0);
    return CUDA_SUCCESS;
}

static size_t attribute_bytes(int attribute)
{
    return attribute <= LAST_SWITCH ? sizeof(int) : sizeof(uint64_t);
}

CUresult pool_get_attribute(CUmemoryPool handle, int attribute, void *value)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    if (!value || attribute < 1 || attribute >= ATTRIBUTE_COUNT)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(value, &pool->values[attribute], attribute_bytes(attribute));
    return CUDA_SUCCESS;
}

CUresult pool_set_attribute(CUmemoryPool handle, int attribute, const void *value)
{
    struct pool *pool = NULL;
    uint64_t number = 0;
    TRY(find_pool(handle, &pool));
    if (!value || attribute < 1)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(&number, value, attribute_bytes(attribute));
    if (attribute <= THRESHOLD)
        pool->values[attribute] = number;
    else if (number == 0 && (attribute == RESERVED_PEAK || attribute == USED_PEAK))
        pool->values[attribute] = pool->values[attribute - 1];
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static void grow_value(struct pool *pool, enum attribute attribute, uint64_t bytes)
{
    uint64_t *value = &pool->values[attribute];
    value[0] += bytes;
    value[1] = value[0] > value[1] ? value[0] : value[1];
}

static CUresult place(struct pool *pool, size_t bytes)
{
    if (bytes > pool->most_bytes - pool->placed_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t span_bytes = round_up(bytes, ALIGNMENT_BYTES);
    uint64_t wanted_bytes = round_up(pool->placed_bytes + span_bytes, CHUNK_BYTES);
    if (wanted_bytes > pool->values[RESERVED]) {
        trim(pool, 0);
        uint64_t more_bytes = wanted_bytes - pool->values[RESERVED];
        if (!pool->on_host && !pool_take_card_bytes(device_card(pool->device), more_bytes))
            return CUDA_ERROR_OUT_OF_MEMORY;
        grow_value(pool, RESERVED, more_bytes);
    }
    pool->placed_bytes += span_bytes;
    grow_value(pool, USED, bytes);
    return CUDA_SUCCESS;
}

static CUresult note_in_capture(struct stream *stream)
{
    return stream->capture ? stream_submit(stream, (struct op){.kind = OP_INSTANT}) : CUDA_SUCCESS;
}

static CUresult allocate(struct stream *stream, CUdeviceptr *address, size_t bytes,
                         struct pool *pool)
{
    TRY(ANSWER(address, 0));
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (stream->capture)
        pool = built_in(for_graphs, pool->device);
    else
        TRY(capture_allow_unsafe_call());
    TRY(place(pool, bytes));
    *address = memory_add_pooled(pool, pool->device, bytes);
    return note_in_capture(stream);
}

CUresult pool_allocate(struct stream *stream, CUdeviceptr *address, size_t bytes)
{
    return allocate(stream, address, bytes, current_pool(stream->object.owner->device));
}

CUresult pool_allocate_from(struct stream *stream, CUdeviceptr *address, size_t bytes,
                            CUmemoryPool handle)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    return allocate(stream, address, bytes, pool);
}

CUresult pool_free(struct stream *stream, CUdeviceptr address)
{
    if (!address)
        return CUDA_SUCCESS;
    struct allocation *found = memory_at(address);
    if (found && found->kind == MEMORY_MANAGED)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!found || found->address != address || !found->block)
        return CUDA_ERROR_INVALID_VALUE;
    if (!stream->capture)
        TRY(capture_allow_unsafe_call());
    memory_remove(found);
    return note_in_capture(stream);
}

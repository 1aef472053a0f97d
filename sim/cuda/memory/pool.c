#include "cuda/memory/pool.h"

#include "base/units.h"
#include "cuda/device.h"
#include "cuda/graph/capture.h"
#include "cuda/graph/node.h"
#include "cuda/memory/heap.h"
#include "machine/machine.h"

#include <linux/memfd.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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

/* The pools of one location and type. */
struct home {
    struct pool *built_in, *chosen;
};

struct pool {
    struct object object;
    struct pool *next;
    struct home *home;
    CUdevice device;
    bool managed, on_host;
    bool shareable, shared;
    bool destroyed; /* but still has allocations */
    struct heap heap;
    uint64_t values[ATTRIBUTE_COUNT];
};

static struct pool *pools;

static CUresult find_home(const CUmemLocation *location, unsigned type, struct home **home)
{
    static struct home on_devices[2][MAX_CARDS];
    static struct home elsewhere[2][LAST_HOST_LOCATION + 1];
    bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    /* Only managed memory may have no location. */
    if (!location || (unsigned)location->type > LAST_HOST_LOCATION ||
        (!managed && (type != CU_MEM_ALLOCATION_TYPE_PINNED || !location->type)))
        return CUDA_ERROR_INVALID_VALUE;
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        *home = &elsewhere[managed][location->type];
    else if (device_check(location->id) == CUDA_SUCCESS)
        *home = &on_devices[managed][location->id];
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static struct pool *new_pool(struct home *home, const CUmemLocation *location, unsigned type)
{
    struct pool *pool = object_new(HANDLE_POOL, sizeof *pool, NULL, NULL);
    bool on_device = location->type == CU_MEM_LOCATION_TYPE_DEVICE;
    pool->home = home;
    pool->device = on_device ? location->id : 0;
    pool->managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    pool->on_host = !on_device && !pool->managed;
    pool->heap.card = on_device && !pool->managed ? device_card(pool->device) : NO_CARD;
    pool->heap.most_bytes = settings.model->total_bytes;
    for (int i = 1; i <= LAST_SWITCH; i++)
        pool->values[i] = 1;
    pool->next = pools;
    pools = pool;
    return pool;
}

static CUresult find_default(const CUmemLocation *location, unsigned type, struct pool **pool)
{
    struct home *home = NULL;
    TRY(find_home(location, type, &home));
    if (!home->built_in)
        home->built_in = new_pool(home, location, type);
    *pool = home->built_in;
    return CUDA_SUCCESS;
}

static CUresult find_current(const CUmemLocation *location, unsigned type, struct pool **pool)
{
    TRY(find_default(location, type, pool));
    if ((*pool)->home->chosen)
        *pool = (*pool)->home->chosen;
    return CUDA_SUCCESS;
}

static CUresult find_pool(CUmemoryPool handle, struct pool **pool)
{
    *pool = object_find(HANDLE_POOL, handle);
    return *pool && !(*pool)->destroyed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void release_spare(void)
{
    for (struct pool **link = &pools; *link;) {
        struct pool *pool = *link;
        heap_trim(&pool->heap, pool->destroyed ? 0 : pool->values[THRESHOLD]);
        if (pool->destroyed && heap_destroy(&pool->heap)) {
            *link = pool->next;
            object_delete(pool);
        } else {
            link = &pool->next;
        }
    }
}

void pool_synchronised(struct order *order)
{
    order_observe(order);
    release_spare();
}

bool pool_take_card_bytes(int card, uint64_t bytes)
{
    if (machine_take_bytes(card, bytes))
        return true;
    for (struct pool *pool = pools; pool; pool = pool->next) {
        if (pool->heap.card == card)
            heap_trim(&pool->heap, 0);
    }
    return machine_take_bytes(card, bytes);
}

CUresult pool_create(CUmemoryPool *handle, const CUmemPoolProps *props)
{
    struct home *home = NULL;
    if (!handle || !props)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_home(&props->location, props->allocType, &home));
    struct pool *pool = new_pool(home, &props->location, props->allocType);
    pool->shareable = props->handleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    if (props->maxSize)
        pool->heap.most_bytes =
            round_up(min_u64(props->maxSize, pool->heap.most_bytes), CHUNK_BYTES);
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

CUresult pool_destroy(CUmemoryPool handle)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    if (pool == pool->home->built_in)
        return CUDA_ERROR_INVALID_VALUE;
    if (pool == pool->home->chosen)
        pool->home->chosen = NULL;
    pool->destroyed = true;
    heap_observe_complete(&pool->heap);
    release_spare();
    return CUDA_SUCCESS;
}

CUresult pool_default(CUmemoryPool *handle, const CUmemLocation *location, unsigned type)
{
    struct pool *pool = NULL;
    TRY(find_default(location, type, &pool));
    return ANSWER(handle, pool->object.handle);
}

CUresult pool_get_current(CUmemoryPool *handle, const CUmemLocation *location, unsigned type)
{
    struct pool *pool = NULL;
    TRY(find_current(location, type, &pool));
    return ANSWER(handle, pool->object.handle);
}

CUresult pool_set_current(const CUmemLocation *location, unsigned type, CUmemoryPool handle)
{
    struct pool *pool = NULL;
    struct home *home = NULL;
    TRY(find_home(location, type, &home));
    TRY(find_pool(handle, &pool));
    if (pool->home != home)
        return CUDA_ERROR_INVALID_VALUE;
    home->chosen = pool;
    return CUDA_SUCCESS;
}

CUresult pool_trim(CUmemoryPool handle, size_t keep_bytes)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    TRY(capture_allow_unsafe_call());
    heap_trim(&pool->heap, keep_bytes);
    return CUDA_SUCCESS;
}

static size_t attribute_bytes(int attribute)
{
    return attribute <= LAST_SWITCH ? sizeof(int) : sizeof(uint64_t);
}

static void update_values(struct pool *pool)
{
    pool->values[RESERVED] = pool->heap.reserved_bytes;
    for (uint64_t *now = &pool->values[RESERVED]; now <= &pool->values[USED]; now += 2)
        now[1] = now[0] > now[1] ? now[0] : now[1];
}

CUresult pool_get_attribute(CUmemoryPool handle, int attribute, void *value)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    TRY(capture_allow_unsafe_call());
    if (!value || attribute < 1 || attribute >= ATTRIBUTE_COUNT)
        return CUDA_ERROR_INVALID_VALUE;
    update_values(pool);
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
    bool resets_peak = number == 0 && (attribute == RESERVED_PEAK || attribute == USED_PEAK);
    if (attribute > THRESHOLD && !resets_peak)
        return CUDA_ERROR_INVALID_VALUE;
    pool->values[attribute] = number;
    update_values(pool);
    return CUDA_SUCCESS;
}

CUresult pool_export(void *descriptor, CUmemoryPool handle, unsigned type, unsigned long long flags)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    if (!descriptor || flags || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        !pool->shareable)
        return CUDA_ERROR_INVALID_VALUE;
    int card = device_card(pool->device);
    /* The simulator also builds against glibc 2.17, which has no memfd_create. */
    int fd = (int)syscall(SYS_memfd_create, "simulated-pool", MFD_CLOEXEC);
    if (write(fd, &card, sizeof card) != sizeof card) {
        close(fd);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    memcpy(descriptor, &fd, sizeof fd);
    pool->shared = true;
    return CUDA_SUCCESS;
}

CUresult pool_import(CUmemoryPool *handle, void *descriptor, unsigned type,
                     unsigned long long flags)
{
    int card = 0;
    CUdevice device = 0;
    if (!handle || flags || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        pread((int)(intptr_t)descriptor, &card, sizeof card, 0) != sizeof card)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(device_of_card(card, &device));
    struct home *home = NULL;
    TRY(find_home(PINNED_ON(device), &home));
    struct pool *pool = new_pool(home, PINNED_ON(device));
    pool->shared = true;
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

bool pool_any_shared(void)
{
    const struct pool *pool = pools;
    while (pool && !pool->shared)
        pool = pool->next;
    return pool != NULL;
}

static CUresult allocate(struct stream *stream, CUdeviceptr *address, size_t bytes,
                         struct pool *pool)
{
    uint64_t start = 0;
    TRY(ANSWER(address, 0));
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (stream->capture && pool->heap.card == NO_CARD)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (stream->capture)
        return node_capture_allocation(stream, pool->device, bytes, address);
    TRY(capture_allow_unsafe_call());
    stream_follow_legacy(stream);
    TRY(heap_take(&pool->heap, stream, bytes, &start));
    pool->values[USED] += bytes;
    update_values(pool);
    allocation_add((struct allocation){.kind = MEMORY_POOLED,
                                       .address = start,
                                       .storage = space_storage(&pool->heap.space, start, bytes),
                                       .device = pool->device,
                                       .managed = pool->managed,
                                       .on_host = pool->on_host,
                                       .source = pool});
    *address = start;
    return CUDA_SUCCESS;
}

CUresult pool_allocate(struct stream *stream, CUdeviceptr *address, size_t bytes)
{
    struct pool *pool = NULL;
    TRY(find_current(PINNED_ON(stream->object.owner->device), &pool));
    return allocate(stream, address, bytes, pool);
}

CUresult pool_allocate_from(struct stream *stream, CUdeviceptr *address, size_t bytes,
                            CUmemoryPool handle)
{
    struct pool *pool = NULL;
    TRY(find_pool(handle, &pool));
    return allocate(stream, address, bytes, pool);
}

CUresult pool_free(struct allocation *allocation, struct stream *stream)
{
    struct pool *pool = allocation->source;
    /* The real driver's count of used bytes misses a cuMemFree. */
    if (stream)
        pool->values[USED] -= allocation->storage->size;
    heap_free(&pool->heap, allocation->address, stream);
    allocation_remove(allocation);
    if (!stream)
        release_spare();
    return CUDA_SUCCESS;
}

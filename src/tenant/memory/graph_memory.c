#include "tenant/memory/graph_memory.h"

#include "tenant/memory/arena.h"
#include "tenant/memory/await.h"
#include "tenant/memory/room.h"

#define SEVERAL_STREAMS UINT64_MAX

/* Under session.lock. */
static struct store {
    struct charge reserve; /* its device is NULL until a graph allocates there */
    struct arena kept;     /* allocations that outlive their launch */
    uint64_t user_key;     /* the stream whose queued work may use the rest; 0 for none */
} stores[MOST_DEVICES];

static struct store *store_of(struct device *device)
{
    struct store *store = &stores[device->ordinal];
    if (!store->reserve.device) {
        store->reserve = (struct charge){.device = device, .kind = MEMORY_GRAPHS};
        store->kept = (struct arena){.backing = store->reserve, .unit_bytes = CHUNK_BYTES};
    }
    return store;
}

/* In doubt, it holds at least `least_bytes`. */
static void refresh(struct store *store, uint64_t least_bytes)
{
    uint64_t bytes = 0;
    if (driver.cuDeviceGetGraphMemAttribute(store->reserve.device->ordinal,
                                            CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                            &bytes) != CUDA_SUCCESS)
        bytes = least_bytes + excess_u64(store->reserve.bytes, least_bytes);
    struct charge change = store->reserve;
    change.bytes = excess_u64(bytes, store->reserve.bytes);
    book_add(change);
    change.bytes = excess_u64(store->reserve.bytes, bytes);
    book_remove(change);
    store->reserve.bytes = bytes;
}

void graph_memory_refresh(void)
{
    for (struct store *store = stores; store < stores + MOST_DEVICES; store++) {
        if (store->reserve.device)
            refresh(store, 0);
    }
}

void graph_memory_note_user(const struct device *device, uint64_t key)
{
    struct store *store = &stores[device->ordinal];
    store->user_key = store->user_key == 0 || store->user_key == key ? key : SEVERAL_STREAMS;
}

/* What the graph could reuse, were no other stream using it. A relaunch reuses its own. */
static uint64_t spare_bytes(struct store *store, const struct footprint *footprint)
{
    refresh(store, 0);
    uint64_t bytes = excess_u64(store->reserve.bytes, store->kept.backing.bytes);
    if (footprint->kept_address && arena_at(footprint->kept_address) == &store->kept)
        bytes += footprint->kept_bytes;
    return bytes;
}

static bool reserve(const struct footprint *footprint, uint64_t key, uint64_t *reserved_bytes)
{
    struct device *device = footprint->device;
    book_lock();
    struct store *store = store_of(device);
    *reserved_bytes = footprint->bytes;
    bool granted = book_reserve(device, *reserved_bytes);
    uint64_t user_key = store->user_key;
    uint64_t reusable_bytes = granted ? 0 : spare_bytes(store, footprint);
    book_unlock();

    if (!granted && reusable_bytes && user_key != 0 && user_key != key) {
        bool finished = await_frees(device);
        book_lock();
        if (finished)
            store->user_key = 0;
        reusable_bytes = finished ? spare_bytes(store, footprint) : 0;
        book_unlock();
    }
    if (!granted) {
        *reserved_bytes = excess_u64(footprint->bytes, reusable_bytes);
        granted = room_reserve(
            (struct request){device, *reserved_bytes, " for a graph", footprint->bytes});
    }
    return granted;
}

CUresult graph_memory_begin(struct graph_run *run)
{
    for (int i = 0; i < run->plan->footprint_count; i++) {
        if (!reserve(&run->plan->footprints[i], run->id.key, &run->reserved_bytes[i])) {
            while (i-- > 0)
                room_release(run->plan->footprints[i].device, run->reserved_bytes[i]);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    return CUDA_SUCCESS;
}

static void note_use(struct device *device, struct stream_id id)
{
    graph_memory_note_user(device, id.key);
    pending_add(id, (struct charge){.device = device, .kind = MEMORY_GRAPHS});
}

static void follow_launch(const struct graph_run *run)
{
    for (size_t i = 0; i < run->plan->effect_count; i++) {
        const struct effect *effect = &run->plan->effects[i];
        const struct arena *arena = arena_at(effect->address);
        if (effect->device) {
            arena_enter(&store_of(effect->device)->kept, effect->address, effect->bytes);
        } else if (arena && arena->backing.kind == MEMORY_GRAPHS) {
            arena_take(effect->address);
            note_use(arena->backing.device, run->id);
        }
    }
}

void graph_memory_end(const struct graph_run *run, bool launched)
{
    book_lock();
    if (launched)
        follow_launch(run);
    for (int i = 0; i < run->plan->footprint_count; i++) {
        struct footprint *footprint = &run->plan->footprints[i];
        struct store *store = store_of(footprint->device);
        refresh(store, launched ? footprint->bytes : 0);
        /* A forecast that is too high would refuse the relaunch of a graph that has fitted. */
        if (launched && store->reserve.bytes)
            footprint->bytes = min_u64(footprint->bytes, store->reserve.bytes);
        book_unreserve(footprint->device, run->reserved_bytes[i]);
        note_use(footprint->device, run->id);
    }
    book_unlock();
}

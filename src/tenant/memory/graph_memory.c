#include "tenant/memory/graph_memory.h"

#include "base/clock.h"
#include "tenant/memory.h"
#include "tenant/memory/arena.h"
#include "tenant/memory/await.h"
#include "tenant/memory/room.h"

#define SEVERAL_STREAMS UINT64_MAX
#define NAP_NS (100 * MICROSECOND_NS)

enum {
    MOST_TRIES = 16
};

/* Under session.lock. */
static struct store {
    struct stock stock; /* its device is NULL until a graph allocates there */
    struct arena kept;  /* allocations that outlive their launch */
    uint64_t user_key;  /* the stream whose queued work may use the rest; 0 for none */
    uint64_t uses;      /* counts those that are noted */
} stores[MOST_DEVICES];

static _Atomic uint64_t trims_begun, trims_ended;

static struct store *store_of(struct device *device)
{
    struct store *store = &stores[device->ordinal];
    if (!store->stock.charge.device) {
        store->stock.charge = (struct charge){.device = device, .kind = MEMORY_GRAPHS};
        store->kept = (struct arena){.backing = store->stock.charge, .unit_bytes = CHUNK_BYTES};
    }
    return store;
}

/* In doubt, it holds at least `least_bytes`. */
static void refresh(struct store *store, uint64_t least_bytes)
{
    uint64_t bytes = 0;
    if (driver.cuDeviceGetGraphMemAttribute(store->stock.charge.device->ordinal,
                                            CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                            &bytes) != CUDA_SUCCESS)
        bytes = max_u64(store->stock.charge.bytes, least_bytes);
    stock_set(&store->stock, bytes);
}

void graph_memory_refresh(void)
{
    for (struct store *store = stores; store < stores + MOST_DEVICES; store++) {
        if (store->stock.charge.device)
            refresh(store, 0);
    }
}

void graph_memory_note_user(const struct device *device, uint64_t key)
{
    struct store *store = &stores[device->ordinal];
    store->uses++;
    store->user_key = store->user_key == 0 || store->user_key == key ? key : SEVERAL_STREAMS;
}

/* What the graph can reuse: what no other stream may be using, and no other launch counts on. A
 * relaunch reuses its own. */
static uint64_t spare_bytes(struct store *store, const struct footprint *footprint, uint64_t key)
{
    refresh(store, 0);
    bool relaunch = footprint->kept_address && arena_at(footprint->kept_address) == &store->kept;
    uint64_t kept_bytes =
        excess_u64(store->kept.backing.bytes, relaunch ? footprint->kept_bytes : 0);
    uint64_t bytes = excess_u64(store->stock.charge.bytes, kept_bytes);
    bool is_free = store->user_key == 0 || store->user_key == key;
    return is_free
               ? min_u64(excess_u64(bytes, store->stock.relied_bytes + store->stock.reserved_bytes),
                         footprint->bytes)
               : 0;
}

static bool try_to_draw(const struct footprint *footprint, uint64_t key, struct draw *draw)
{
    book_lock();
    struct store *store = store_of(footprint->device);
    draw->relied_bytes = spare_bytes(store, footprint, key);
    draw->reserved_bytes = footprint->bytes - draw->relied_bytes;
    bool granted = book_reserve(footprint->device, draw->reserved_bytes);
    if (granted) {
        stock_begin(&store->stock, *draw);
        graph_memory_note_user(footprint->device, key);
    }
    book_unlock();
    return granted;
}

/* Returns whether that freed anything for this stream, or another thread's launch has meanwhile
 * made it worth waiting again. */
static bool await_other_users(struct device *device, uint64_t key)
{
    struct store *store = &stores[device->ordinal];
    book_lock();
    uint64_t uses = store->uses;
    bool drawn_on = store->stock.relied_bytes + store->stock.reserved_bytes > 0;
    bool in_use = store->user_key != 0 && store->user_key != key &&
                  store->stock.charge.bytes > store->kept.backing.bytes;
    book_unlock();
    if (drawn_on)
        clock_sleep_ns(NAP_NS);
    if (drawn_on || !in_use)
        return drawn_on;
    bool finished = await_frees(device);
    book_lock();
    if (finished && store->uses == uses)
        store->user_key = 0;
    book_unlock();
    return finished;
}

static bool draw_for(const struct footprint *footprint, uint64_t key, struct draw *draw)
{
    struct device *device = footprint->device;
    bool granted = try_to_draw(footprint, key, draw);
    for (int tries = 0; !granted && tries < MOST_TRIES && await_other_users(device, key); tries++)
        granted = try_to_draw(footprint, key, draw);
    uint64_t short_bytes = draw->reserved_bytes;
    if (!granted && room_find(device, short_bytes)) {
        room_release(device, short_bytes);
        granted = try_to_draw(footprint, key, draw);
    }
    if (!granted)
        room_refuse((struct request){device, short_bytes, " for a graph", footprint->bytes});
    return granted;
}

CUresult graph_memory_begin(struct graph_run *run)
{
    const struct footprint *footprints = run->plan->footprints;
    int drawn = 0;
    run->trims_ended = atomic_load(&trims_ended);
    while (drawn < run->plan->footprint_count &&
           draw_for(&footprints[drawn], run->id.key, &run->draws[drawn]))
        drawn++;
    if (drawn == run->plan->footprint_count)
        return CUDA_SUCCESS;
    book_lock();
    while (drawn-- > 0)
        stock_end(&store_of(footprints[drawn].device)->stock, run->draws[drawn]);
    book_unlock();
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static void note_use(struct device *device, struct stream_id id)
{
    graph_memory_note_user(device, id.key);
    pending_note(device, id);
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
    uint32_t grown = 0;
    book_lock();
    if (launched)
        follow_launch(run);
    for (int i = 0; i < run->plan->footprint_count; i++) {
        struct footprint *footprint = &run->plan->footprints[i];
        struct store *store = store_of(footprint->device);
        uint64_t before_bytes = store->stock.charge.bytes;
        refresh(store, launched ? footprint->bytes : 0);
        /* A forecast that is too high would refuse the relaunch of a graph that has fitted. But
         * what another thread's trim has left says nothing of the graph's size. */
        bool trimmed = atomic_load(&trims_begun) != run->trims_ended;
        if (launched && !trimmed && store->stock.charge.bytes)
            footprint->bytes = min_u64(footprint->bytes, store->stock.charge.bytes);
        stock_end(&store->stock, run->draws[i]);
        note_use(footprint->device, run->id);
        grown |= (uint32_t)(store->stock.charge.bytes > before_bytes) << i;
    }
    book_unlock();
    for (; grown != 0; grown &= grown - 1)
        room_report_excess(run->plan->footprints[__builtin_ctz(grown)].device);
}

void graph_memory_trim_before(void)
{
    atomic_fetch_add(&trims_begun, 1);
}

void graph_memory_trim_after(CUresult result)
{
    atomic_fetch_add(&trims_ended, 1);
    if (result == CUDA_SUCCESS)
        memory_refresh();
}

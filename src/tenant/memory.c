#include "tenant/memory.h"

#include "tenant/hami/container.h"
#include "tenant/memory/arrays.h"
#include "tenant/memory/audit.h"
#include "tenant/memory/await.h"
#include "tenant/memory/code.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/graphs.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/room.h"
#include "tenant/memory/variables.h"
#include "tenant/memory/virtual.h"

void memory_show_total(size_t *bytes, CUdevice ordinal)
{
    uint64_t card_bytes = bytes ? *bytes : 0;
    for (int level = 0; bytes && level < session.levels; level++) {
        struct limits limits = session_limits(level);
        uint64_t quota_bytes = limits_quota_bytes(&limits, card_bytes);
        if (quota_bytes)
            *bytes = min_u64(*bytes, quota_bytes);
    }
    if (bytes)
        *bytes = tighter_limit(*bytes, container_card_quota_bytes(ordinal));
}

void memory_show_info(size_t *free_bytes, size_t *total_bytes)
{
    CUdevice ordinal = -1;
    if (atomic_load_explicit(&session.card_has_quota, memory_order_relaxed))
        driver.cuCtxGetDevice(&ordinal);
    memory_show_total(total_bytes, ordinal);
    struct place place;
    if (!free_bytes)
        return;
    if (place_of(NULL, &place) != CUDA_SUCCESS)
        *free_bytes = 0;
    if (!place.device)
        return;
    await_idle_streams(true);
    memory_refresh();
    audit(place.device, AUDIT_IF_IN_DOUBT);
    int64_t room_bytes = room_look(place.device).room_bytes;
    *free_bytes = min_u64(*free_bytes, (uint64_t)max_i64(room_bytes, 0));
}

void memory_refresh(void)
{
    book_lock();
    pools_refresh();
    graph_memory_refresh();
    virtual_refresh();
    book_unlock();
}

void memory_tick(void)
{
    for (CUdevice ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        struct device *device = device_peek(ordinal);
        if (device)
            audit(device, AUDIT_IF_CHEAP);
    }
}

uint64_t memory_before_wait(void)
{
    return atomic_load_explicit(&pending_serial, memory_order_relaxed);
}

void memory_after_wait(uint64_t before, struct wait wait, CUstream stream0)
{
    if (wait.kind == WAIT_POLL ||
        (atomic_load_explicit(&pending_count, memory_order_relaxed) == 0 &&
         atomic_load_explicit(&pools_reserving, memory_order_relaxed) == 0))
        return;
    uint64_t key =
        wait.kind == WAIT_STREAM ? stream_id_of(wait.stream ? wait.stream : stream0).key : 0;
    if (wait.kind == WAIT_CONTEXT && !wait.context)
        driver.cuCtxGetCurrent(&wait.context);
    book_lock();
    if (key || wait.context)
        pending_finished(wait.context, key, before);
    pools_refresh();
    book_unlock();
    await_idle_streams(false);
}

static void count_ending(const struct device *device, int change)
{
    book_lock();
    if (device)
        book_of(device)->endings += change;
    book_unlock();
}

void memory_before_ending(struct measure *measure, CUcontext survivor, struct device *device)
{
    await_yield();
    measure_begin(measure, (struct place){survivor, survivor ? device : NULL},
                  (struct forecast){.most_more_bytes = ANY_BYTES,
                                    .most_less_bytes = ANY_BYTES,
                                    .ends_context = true});
    count_ending(device, 1);
}

void memory_after_ending(struct measure *measure, struct device *device, bool ended)
{
    count_ending(device, -1);
    measure_end(measure, ended);
}

void memory_end_context(CUcontext context)
{
    code_forget();
    book_lock();
    pending_finished(context, 0, UINT64_MAX);
    pools_forget_streams();
    arrays_end_context(context);
    graphs_end_context(context);
    variables_end_context(context);
    home_end(context);
    pools_refresh();
    graph_memory_refresh();
    book_unlock();
}

#include "tenant/memory/pending.h"

#include "tenant/lane.h"
#include "tenant/partition/green.h"

enum {
    MOST_PENDING = 128
};

_Atomic uint64_t pending_serial;
atomic_int pending_count;
_Atomic uint64_t pending_deferring;
_Atomic uint64_t pending_calls_begun;
uint64_t pending_calls_ended;
static struct pending entries[MOST_PENDING];

struct stream_id stream_id_of(CUstream stream)
{
    static STATIC_TLS char this_threads_mark;
    if (!stream_is_default(stream))
        return (struct stream_id){stream, (uintptr_t)stream};
    CUcontext context = NULL;
    driver.cuCtxGetCurrent(&context);
    uint64_t thread = stream == CU_STREAM_PER_THREAD ? (uintptr_t)&this_threads_mark : 0;
    return (struct stream_id){stream, (((uintptr_t)context << 16) ^ (thread << 1)) | 1};
}

static int count(void)
{
    return atomic_load_explicit(&pending_count, memory_order_relaxed);
}

static struct pending *find(const struct device *device, uint64_t key)
{
    for (int i = count() - 1; i >= 0; i--) {
        if (entries[i].id.key == key && entries[i].device == device)
            return &entries[i];
    }
    return NULL;
}

static struct pending *find_since(const struct device *device, uint64_t serial)
{
    for (int i = 0; i < count(); i++) {
        if (entries[i].device == device && entries[i].first_serial <= serial)
            return &entries[i];
    }
    return NULL;
}

static struct pending take(struct pending *entry)
{
    struct pending taken = *entry;
    *entry = entries[count() - 1];
    atomic_store_explicit(&pending_count, count() - 1, memory_order_relaxed);
    return taken;
}

static void count_deferred(const struct device *device, uint64_t plus, uint64_t minus)
{
    book_of(device)->deferred_bytes += plus - minus;
    if (plus != minus)
        atomic_fetch_add_explicit(&pending_deferring, plus - minus, memory_order_relaxed);
}

static void refund(struct device *device, enum memory_kind kind, uint64_t bytes)
{
    count_deferred(device, 0, bytes);
    book_remove((struct charge){.device = device, .kind = kind, .bytes = bytes});
}

static void drop(struct pending *entry)
{
    struct pending gone = take(entry);
    struct pending *heir = gone.shared_serial ? find_since(gone.device, gone.shared_serial) : NULL;
    if (heir)
        heir->shared_serial = max_u64(heir->shared_serial, gone.shared_serial);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        if (heir)
            heir->shared_bytes[kind] += gone.shared_bytes[kind];
        refund(gone.device, kind, gone.deferred_bytes[kind] + (heir ? 0 : gone.shared_bytes[kind]));
    }
}

/* Makes a stream's frees its context's. Handles are aligned, so no stream has this key. */
static void orphan(struct pending *entry)
{
    struct stream_id id = {.key = (uintptr_t)entry->context | 2};
    struct pending *into = find(entry->device, id.key);
    if (!into) {
        entry->id = id;
        return;
    }
    into->first_serial = min_u64(into->first_serial, entry->first_serial);
    into->last_serial = max_u64(into->last_serial, entry->last_serial);
    into->shared_serial = max_u64(into->shared_serial, entry->shared_serial);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        into->deferred_bytes[kind] += entry->deferred_bytes[kind];
        into->shared_bytes[kind] += entry->shared_bytes[kind];
    }
    take(entry);
}

OUT_OF_LINE static struct pending *add(struct device *device, struct stream_id id, uint64_t serial)
{
    for (int i = 0; i < MOST_PENDING && count() == MOST_PENDING; i++) {
        if (entries[i].id.stream)
            orphan(&entries[i]);
    }
    /* Only as many contexts as that would leave the list full. */
    if (count() == MOST_PENDING)
        drop(entries);
    struct pending *entry = &entries[count()];
    *entry = (struct pending){.id = id, .device = device, .first_serial = serial};
    atomic_store_explicit(&pending_count, count() + 1, memory_order_relaxed);
    if (green_stream_context(driver.cuStreamGetCtx, id.stream, &entry->context) != CUDA_SUCCESS)
        driver.cuCtxGetCurrent(&entry->context);
    return entry;
}

struct pending *pending_note(struct device *device, struct stream_id id)
{
    uint64_t serial = atomic_load_explicit(&pending_serial, memory_order_relaxed) + 1;
    atomic_store_explicit(&pending_serial, serial, memory_order_relaxed);
    struct pending *entry = find(device, id.key);
    if (!entry)
        entry = add(device, id, serial);
    entry->last_serial = serial;
    return entry;
}

OUT_OF_LINE void pending_defer_behind(struct pending *entry, struct charge deferred)
{
    if (deferred.unseen) {
        book_remove(deferred);
    } else {
        entry->deferred_bytes[deferred.kind] += deferred.bytes;
        count_deferred(deferred.device, deferred.bytes, 0);
    }
}

OUT_OF_LINE void pending_defer(struct charge deferred)
{
    struct pending *entry = find_since(deferred.device, UINT64_MAX);
    if (!entry || deferred.unseen) {
        book_remove(deferred);
    } else if (deferred.bytes) {
        entry->shared_bytes[deferred.kind] += deferred.bytes;
        entry->shared_serial = atomic_load_explicit(&pending_serial, memory_order_relaxed);
        count_deferred(deferred.device, deferred.bytes, 0);
    }
}

void pending_finished(CUcontext context, uint64_t key, uint64_t serial)
{
    for (int i = count() - 1; i >= 0; i--) {
        struct pending *entry = &entries[i];
        if ((key ? entry->id.key == key : entry->context == context) &&
            entry->last_serial <= serial)
            drop(entry);
    }
}

void pending_kept(const struct device *device, uint64_t key, uint64_t serial)
{
    struct pending *entry = find(device, key);
    if (entry)
        entry->kept_serial = serial;
}

const struct pending *pending_next(uint64_t after_serial)
{
    const struct pending *next = NULL;
    for (const struct pending *entry = entries; entry < entries + count(); entry++) {
        if (entry->last_serial > after_serial && (!next || entry->last_serial < next->last_serial))
            next = entry;
    }
    return next;
}

void pending_leave(CUstream stream)
{
    for (int i = count() - 1; i >= 0; i--) {
        if (entries[i].id.stream == stream)
            orphan(&entries[i]);
    }
}

#include "tenant/memory/pending.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/lane.h"

/* The queued work may be waiting for the very thread that waits here. */
#define PATIENCE_NS (10 * SECOND_NS)
#define NAP_NS (20 * MICROSECOND_NS)
#define LONGEST_NAP_NS (1 * MILLISECOND_NS)

enum {
    MOST_PENDING = 128
};

struct entry {
    struct stream_id id;
    CUcontext context;
    struct device *device;
    bool reachable;
    uint64_t serial; /* of its last free */
    uint64_t deferred_bytes[MEMORY_KIND_COUNT];
};

_Atomic uint64_t pending_serial;
atomic_int pending_count;
static struct entry entries[MOST_PENDING];

/* Held while we use the program's streams. It comes before session.lock. */
static pthread_mutex_t await_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int threads_leaving;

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

static struct entry *find(const struct device *device, uint64_t key)
{
    for (int i = count() - 1; i >= 0; i--) {
        if (entries[i].id.key == key && entries[i].device == device)
            return &entries[i];
    }
    return NULL;
}

static void stamp(struct entry *entry)
{
    entry->serial = atomic_load_explicit(&pending_serial, memory_order_relaxed) + 1;
    atomic_store_explicit(&pending_serial, entry->serial, memory_order_relaxed);
}

static void drop(struct entry *entry)
{
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        uint64_t bytes = entry->deferred_bytes[kind];
        book_of(entry->device)->deferred_bytes -= bytes;
        book_remove((struct charge){.device = entry->device, .kind = kind, .bytes = bytes});
    }
    *entry = entries[count() - 1];
    atomic_store_explicit(&pending_count, count() - 1, memory_order_relaxed);
}

static void defer(struct entry *entry, struct charge charge)
{
    if (!entry || charge.unseen) {
        book_remove(charge);
        return;
    }
    entry->deferred_bytes[charge.kind] += charge.bytes;
    book_of(charge.device)->deferred_bytes += charge.bytes;
}

bool pending_renew(const struct device *device, struct stream_id id)
{
    struct entry *entry = find(device, id.key);
    if (entry && entry->reachable)
        stamp(entry);
    return entry && entry->reachable;
}

void pending_add(struct stream_id id, struct charge deferred)
{
    struct entry *entry = find(deferred.device, id.key);
    if (!entry && count() == MOST_PENDING) {
        struct entry *oldest = entries;
        for (int i = 1; i < MOST_PENDING; i++)
            oldest = entries[i].serial < oldest->serial ? &entries[i] : oldest;
        drop(oldest);
    }
    if (!entry) {
        entry = &entries[count()];
        *entry = (struct entry){.id = id, .device = deferred.device};
        atomic_store_explicit(&pending_count, count() + 1, memory_order_relaxed);
    }
    entry->reachable = driver.cuStreamGetCtx(id.stream, &entry->context) == CUDA_SUCCESS;
    stamp(entry);
    defer(entry, deferred);
}

void pending_defer(uint64_t key, struct charge deferred)
{
    defer(find(deferred.device, key), deferred);
}

void pending_finished(CUcontext context, uint64_t key, uint64_t serial)
{
    for (int i = count() - 1; i >= 0; i--) {
        struct entry *entry = &entries[i];
        if ((key ? entry->id.key == key : entry->context == context) && entry->serial <= serial)
            drop(entry);
    }
}

/* Naps, and says whether to go on waiting. A thread that wants the stream gone cuts it short. */
static bool keep_waiting(int64_t began_ns)
{
    int64_t waited_ns = clock_now_ns() - began_ns;
    clock_sleep_ns(clamp_i64(waited_ns / 8, NAP_NS, LONGEST_NAP_NS));
    return waited_ns < PATIENCE_NS && atomic_load(&threads_leaving) == 0;
}

/* The context is current. Only a synchronise makes the driver give memory back, and one on a
 * finished event cannot block. */
static bool await_stream(CUstream stream, int64_t began_ns)
{
    /* An event in the legacy stream would order the work of other streams around itself. */
    while (stream == CU_STREAM_LEGACY && driver.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
        if (!keep_waiting(began_ns))
            return false;
    }
    CUevent event = NULL;
    if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return true;
    CUresult result = driver.cuEventRecord(event, stream);
    if (result == CUDA_SUCCESS) {
        do
            result = driver.cuEventQuery(event);
        while (result == CUDA_ERROR_NOT_READY && keep_waiting(began_ns));
    }
    if (result == CUDA_SUCCESS)
        driver.cuEventSynchronize(event);
    driver.cuEventDestroy_v2(event);
    return result != CUDA_ERROR_NOT_READY;
}

/* Nothing can tell when a stream that is out of our reach finishes, so it is taken to have. */
static bool await_entry(const struct entry *entry, int64_t began_ns)
{
    struct visit visit;
    if (!entry->reachable || !visit_begin(&visit, entry->context))
        return true;
    bool finished = stream_id_of(entry->id.stream).key != entry->id.key ||
                    await_stream(entry->id.stream, began_ns);
    visit_end(&visit);
    return finished;
}

static bool next_entry(const struct device *device, uint64_t *after_serial, uint64_t last_serial,
                       struct entry *copy)
{
    const struct entry *next = NULL;
    book_lock();
    for (int i = 0; i < count(); i++) {
        const struct entry *entry = &entries[i];
        if (entry->device == device && entry->serial > *after_serial &&
            entry->serial <= last_serial && (!next || entry->serial < next->serial))
            next = entry;
    }
    if (next) {
        *copy = *next;
        *after_serial = next->serial;
    }
    book_unlock();
    return next != NULL;
}

static bool await_once(struct device *device, int64_t began_ns)
{
    bool finished = true;
    uint64_t after_serial = 0;
    uint64_t last_serial = atomic_load(&pending_serial);
    struct entry entry;
    pthread_mutex_lock(&await_lock);
    while (finished && next_entry(device, &after_serial, last_serial, &entry)) {
        finished = !capture_possible() && await_entry(&entry, began_ns);
        book_lock();
        if (finished)
            pending_finished(NULL, entry.id.key, entry.serial);
        book_unlock();
    }
    pthread_mutex_unlock(&await_lock);
    return finished;
}

bool pending_await(struct device *device)
{
    int64_t began_ns = clock_now_ns();
    while (!await_once(device, began_ns)) {
        if (capture_possible() || clock_now_ns() - began_ns >= PATIENCE_NS)
            return false;
        clock_sleep_ns(LONGEST_NAP_NS);
    }
    return true;
}

void pending_leave(CUstream stream)
{
    atomic_fetch_add(&threads_leaving, 1);
    pthread_mutex_lock(&await_lock);
    book_lock();
    for (int i = 0; i < count(); i++) {
        struct entry *entry = &entries[i];
        if (stream && entry->id.stream != stream)
            continue;
        entry->reachable = false;
        /* The driver may give the handle to another stream, and this key is no stream's. */
        if (stream)
            entry->id.key = ~entry->serial << 1;
    }
    book_unlock();
    pthread_mutex_unlock(&await_lock);
    atomic_fetch_sub(&threads_leaving, 1);
}

void pending_yield_to_capture(void)
{
    atomic_fetch_add(&threads_leaving, 1);
    pthread_mutex_lock(&await_lock);
    pthread_mutex_unlock(&await_lock);
    atomic_fetch_sub(&threads_leaving, 1);
}

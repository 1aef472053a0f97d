#include "tenant/memory/await.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/context.h"
#include "tenant/lane.h"
#include "tenant/memory/audit.h"
#include "tenant/memory/pending.h"

/* The queued work may be waiting for the very thread that waits here. */
#define PATIENCE_NS (10 * SECOND_NS)
/* Enough for an event on an idle stream. */
#define GLANCE_NS (2 * MILLISECOND_NS)
#define NAP_NS (20 * MICROSECOND_NS)
#define LONGEST_NAP_NS (1 * MILLISECOND_NS)

/* Held while we use the program's streams. It comes before meter_lock and session.lock. */
static pthread_mutex_t await_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int threads_yielded_to;

struct vigil {
    const struct device *device; /* NULL: only idle streams, on devices with deferred memory */
    int64_t began_ns;
    int64_t patience_ns;
    bool uses_context_events;
};

/* Naps, and says whether to go on waiting. */
static bool keep_waiting(const struct vigil *vigil)
{
    int64_t waited_ns = clock_now_ns() - vigil->began_ns;
    clock_sleep_ns(clamp_i64(waited_ns / 8, NAP_NS, LONGEST_NAP_NS));
    return waited_ns < vigil->patience_ns && atomic_load(&threads_yielded_to) == 0;
}

/* The context is current. An event on the whole context stands in for a stream that is destroyed,
 * or is another thread's. */
static CUresult record(const struct vigil *vigil, const struct pending *entry, CUevent event,
                       bool *on_context)
{
    CUstream stream = entry->id.stream;
    *on_context = !stream || stream_id_of(stream).key != entry->id.key;
    if (*on_context)
        return driver.cuCtxRecordEvent && vigil->uses_context_events
                   ? driver.cuCtxRecordEvent(entry->context, event)
                   : CUDA_ERROR_NOT_SUPPORTED;
    /* An event in a busy legacy stream would order the work of other streams around itself. */
    while ((stream == CU_STREAM_LEGACY || !vigil->device) &&
           driver.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
        if (!vigil->device || !keep_waiting(vigil))
            return CUDA_ERROR_NOT_READY;
    }
    return driver.cuEventRecord(event, stream);
}

/* Only a synchronise makes the driver give memory back, and one on a finished event cannot block.
 */
static CUresult await_entry(const struct vigil *vigil, const struct pending *entry,
                            bool *on_context)
{
    pthread_mutex_lock(&meter_lock);
    bool usable = context_is_usable(entry->context);
    pthread_mutex_unlock(&meter_lock);
    struct visit visit;
    if (!usable || capture_possible())
        return CUDA_ERROR_NOT_READY;
    if (!visit_begin(&visit, entry->context))
        return CUDA_ERROR_INVALID_CONTEXT;

    CUevent event = NULL;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS) {
        result = record(vigil, entry, event, on_context);
        bool recorded = result == CUDA_SUCCESS;
        while (recorded && (result = driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
               keep_waiting(vigil)) {
        }
        if (result == CUDA_SUCCESS)
            result = driver.cuEventSynchronize(event);
        driver.cuEventDestroy_v2(event);
    }
    visit_end(&visit);
    return result;
}

static bool concerns(const struct vigil *vigil, const struct pending *entry)
{
    if (vigil->device)
        return entry->device == vigil->device;
    return book_of(entry->device)->deferred_bytes && entry->kept_serial != entry->last_serial;
}

static bool next_entry(const struct vigil *vigil, struct pending *entry)
{
    book_lock();
    const struct pending *next = entry;
    do
        next = pending_next(next->last_serial);
    while (next && !concerns(vigil, next));
    if (next)
        *entry = *next;
    book_unlock();
    return next != NULL;
}

/* An event on the whole context does not make the driver give back what was freed in another
 * thread's default stream. */
static bool may_be_kept(const struct pending *entry)
{
    uint64_t bytes = 0;
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        bytes += entry->deferred_bytes[kind] + entry->shared_bytes[kind];
    return entry->id.stream && bytes && !audit_shows_deferred_gone(entry->device);
}

/* The caller holds await_lock. Frees that are queued meanwhile are not waited for. */
static CUresult await_all(const struct vigil *vigil)
{
    CUresult worst = CUDA_SUCCESS;
    uint64_t last_serial = atomic_load(&pending_serial);
    struct pending entry = {0};
    for (int i = atomic_load(&pending_count); i > 0 && next_entry(vigil, &entry); i--) {
        if (entry.first_serial > last_serial)
            continue;
        bool on_context = false;
        CUresult result = await_entry(vigil, &entry, &on_context);
        bool kept = result == CUDA_SUCCESS && on_context && may_be_kept(&entry);
        book_lock();
        if (kept)
            pending_kept(entry.device, entry.id.key, entry.last_serial);
        else if (result == CUDA_SUCCESS)
            pending_finished(NULL, entry.id.key, entry.last_serial);
        book_unlock();
        if (result != CUDA_SUCCESS && worst != CUDA_ERROR_NOT_READY)
            worst = result;
    }
    return worst;
}

bool await_frees(struct device *device)
{
    struct vigil vigil = {device, clock_now_ns(), PATIENCE_NS, true};
    for (;;) {
        pthread_mutex_lock(&await_lock);
        CUresult result = await_all(&vigil);
        pthread_mutex_unlock(&await_lock);
        if (result != CUDA_ERROR_NOT_READY || capture_possible() ||
            clock_now_ns() - vigil.began_ns >= PATIENCE_NS) {
            audit(device, AUDIT_IF_IN_DOUBT);
            return result == CUDA_SUCCESS;
        }
        clock_sleep_ns(LONGEST_NAP_NS);
    }
}

void await_idle_streams(bool thoroughly)
{
    if (atomic_load_explicit(&pending_deferring, memory_order_relaxed) == 0 ||
        pthread_mutex_trylock(&await_lock) != 0)
        return;
    await_all(&(struct vigil){NULL, clock_now_ns(), GLANCE_NS, thoroughly});
    pthread_mutex_unlock(&await_lock);
}

void await_yield(void)
{
    atomic_fetch_add(&threads_yielded_to, 1);
    pthread_mutex_lock(&await_lock);
    pthread_mutex_unlock(&await_lock);
    atomic_fetch_sub(&threads_yielded_to, 1);
}

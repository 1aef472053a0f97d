#include "tenant/settle.h"

#include "base/clock.h"
#include "tenant/bill.h"
#include "tenant/blind.h"
#include "tenant/capture.h"
#include "tenant/watch.h"

/* Launching threads settle this often, which keeps the helper out of the driver's locks. */
#define SETTLE_EVERY_NS (1 * MILLISECOND_NS)
/* Work is billed before its end is known after this long, well within the timeline's memory. */
#define BILL_EARLY_NS (10 * MILLISECOND_NS)
/* The driver gives elapsed times as floats, which are fine enough only near the base event. */
#define REBASE_NS (100 * MILLISECOND_NS)
/* How long a finished event may take to show as finished. */
#define SHOWS_WITHIN_NS (50 * MICROSECOND_NS)
/* Marks that this thread cannot read wait this long for one that has their context current. */
#define UNREAD_KEPT_NS (250 * MILLISECOND_NS)

static _Atomic int64_t last_settled_ns;
static _Atomic int64_t last_work_ns;

int64_t settled_work_at_ns(void)
{
    return atomic_load_explicit(&last_work_ns, memory_order_relaxed);
}

int64_t settled_at_ns(void)
{
    return atomic_load_explicit(&last_settled_ns, memory_order_acquire);
}

/* Until the pair was closed, a slow call may have left the context idle. But a graph runs during
 * its call, which is slow only the first time. */
static struct own_launch launch_of(const struct mark *mark, int64_t start_ns, int64_t end_ns)
{
    bool known = mark->prediction.measured;
    int64_t began_ns =
        known && mark->runs_while_call ? start_ns : max_i64(start_ns, mark->closed_ns);
    return (struct own_launch){began_ns, end_ns,
                               known ? end_ns - began_ns - mark->prediction.cost_ns : 0};
}

/* Places a finished mark's events on the host's clock. */
static CUresult read_mark(struct lane *lane, struct mark *mark, int64_t *start_ns, int64_t *end_ns)
{
    struct context *context = lane->context;
    int64_t offset_ns = 0;
    int64_t reading_ns = 0;
    CUresult result = context_since_base_ns(context, mark->end, &offset_ns);
    if (result == CUDA_SUCCESS && mark->start)
        result = events_apart_ns(mark->start, mark->end, &reading_ns);
    if (result != CUDA_SUCCESS)
        return result;

    int64_t earliest_ns =
        max_i64(mark->made_ns + reading_ns, lane->progress.unfinished_ns - SHOWS_WITHIN_NS);
    if (!context->base)
        context->clock.base_ns = earliest_ns;
    gpu_clock_bound(&context->clock, offset_ns, earliest_ns, clock_now_ns());
    *end_ns = gpu_clock_read(&context->clock, offset_ns);
    *start_ns = *end_ns - reading_ns;

    if (mark->kind == MARK_TIMED)
        probe_check(context, launch_of(mark, *start_ns, *end_ns));
    else
        probe_read(context);

    if (!context->base || offset_ns > REBASE_NS) {
        CUevent old = context->base;
        context->base = mark->end;
        context->clock.base_ns = *end_ns;
        mark->end = old;
    }
    if (mark->kind == MARK_BLANK && reading_ns > 0 &&
        (context->event_ns == 0 || reading_ns < context->event_ns))
        context->event_ns = reading_ns;
    return CUDA_SUCCESS;
}

static void watch_unfinished(struct lane *lane, const struct mark *mark, int64_t now_ns)
{
    struct progress *progress = &lane->progress;
    struct context *context = lane->context;
    progress->unfinished_ns = now_ns;
    int64_t stall_ns = lane_stall_ns(lane, mark->stalls_after_ns, mark->synced_stalls_ns);
    watch_overdue(lane, progress->started || stall_ns < (int64_t)STALL_ANY_NS, now_ns);

    int64_t offset_ns = 0;
    if (mark->kind == MARK_TIMED && context->base &&
        now_ns - max_i64(progress->cursor_ns, mark->closed_ns) > BILL_EARLY_NS &&
        context_since_base_ns(context, mark->start, &offset_ns) == CUDA_SUCCESS) {
        gpu_clock_bound(&context->clock, offset_ns, mark->made_ns, clock_now_ns());
        probe_read(context);
        bill_running(lane, mark, gpu_clock_read(&context->clock, offset_ns), now_ns);
    }
}

/* A mark with no events, or one whose events were lost with their context or to a kernel's fault.
 */
static void settle_unread(struct lane *lane, const struct mark *mark, int64_t now_ns)
{
    if (lane->progress.started) {
        bill_mark(lane, mark, lane->progress.cursor_ns, lane->progress.cursor_ns, now_ns);
        return;
    }
    int64_t to_ns = mark->kind == MARK_DRAINED ? mark->made_ns
                                               : min_i64(bill_predicted_end_ns(lane, mark), now_ns);
    bill_unmarked(lane, mark->before_ns + mark->prediction.cost_ns, mark->run_ns, to_ns, to_ns);
    /* Another thread may have queued a stall during the wait that a drained mark follows. */
    lane->progress = (struct progress){.cursor_ns = lane->progress.cursor_ns,
                                       .stalls_ns = mark->synced_stalls_ns};
}

/* Returns false while the other lane has an earlier mark to settle, so waits form no cycle. */
static bool finish_handover(struct lane *lane, struct mark *mark, int64_t now_ns)
{
    struct lane *other = mark->handover.lane;
    if (other && other->stream == lane->stream) {
        if (lane_oldest_mark_ns(other) < mark->made_ns)
            return false;
        bill_adopt(lane, &mark->handover);
        if (!lane_has_marks(other))
            watch_progress(other, now_ns);
    }
    mark->handover.lane = NULL;
    return true;
}

/* Returns false at a mark that has to wait. */
static bool settle_mark(struct lane *lane, struct mark *mark, bool readable, int64_t now_ns)
{
    if (!finish_handover(lane, mark, now_ns)) {
        watch_overdue(lane, false, now_ns);
        return false;
    }
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    CUresult result = readable && mark->kind != MARK_DRAINED
                          ? read_mark(lane, mark, &start_ns, &end_ns)
                          : CUDA_ERROR_NOT_FOUND;
    if (result == CUDA_ERROR_NOT_READY) {
        watch_unfinished(lane, mark, now_ns);
        return false;
    }
    /* The work may still be queued, and a bill holds no more than the time that has passed. */
    if (driver_broke(result) && now_ns < bill_predicted_end_ns(lane, mark))
        return false;
    if (mark->start && result == CUDA_SUCCESS)
        blind_note_read(lane->context);
    else if (mark->start)
        blind_note_lost(lane);
    if (result == CUDA_SUCCESS)
        bill_mark(lane, mark, start_ns, end_ns, now_ns);
    else
        settle_unread(lane, mark, now_ns);
    lane->finished_ns = max_i64(lane->finished_ns, mark->before_ns + mark->prediction.cost_ns);
    if (mark->kind == MARK_TIMED && !mark->prediction.measured)
        atomic_fetch_sub(&lane->unmeasured, 1);
    watch_progress(lane, now_ns);
    return true;
}

/* Returns how many it settled. Sets *waits if it stopped at one that waits for another lane. */
static unsigned settle_marks(struct lane *lane, bool *waits)
{
    unsigned head = atomic_load(&lane->head);
    unsigned first = atomic_load(&lane->tail);
    if (head == first || (lane->context->ending && !lane->context->dead))
        return 0;

    struct visit visit;
    bool readable = !lane->context->dead && visit_begin(&visit, lane->handle);
    int64_t now_ns = clock_now_ns();
    if (!readable && !lane->context->dead && now_ns - lane_oldest_mark_ns(lane) < UNREAD_KEPT_NS)
        return 0;
    unsigned tail = first;
    while (tail != head && settle_mark(lane, &lane->marks[tail % LANE_MARKS], readable, now_ns))
        atomic_store_explicit(&lane->tail, ++tail, memory_order_release);
    if (readable)
        visit_end(&visit);
    *waits |= tail != head && lane->marks[tail % LANE_MARKS].handover.lane;
    return tail - first;
}

static void settle_all_marks(void)
{
    bool again = true;
    for (int round = 0; again && round < LANE_MARKS; round++) {
        bool waits = false;
        unsigned settled = 0;
        for (struct lane *lane = lanes; lane; lane = lane->next)
            settled += settle_marks(lane, &waits);
        again = waits && settled > 0;
    }
}

/* A launch that races with this count is missed until the next. */
static void settle_device(struct device *device, int64_t now_ns)
{
    int unmeasured = 0;
    for (const struct lane *lane = lanes; lane; lane = lane->next) {
        if (lane->ordinal == device->ordinal && atomic_load(&lane->overdue) == OVERDUE_NOT)
            unmeasured += atomic_load(&lane->unmeasured);
    }
    atomic_store_explicit(&device->unmeasured, unmeasured, memory_order_relaxed);
    atomic_store_explicit(&device->streams_abreast, overlap_streams(device->overlap),
                          memory_order_relaxed);
    purse_square(&device->purse, false, now_ns);
}

bool settle_locked(enum settle_depth depth)
{
    settle_all_marks();
    bool unbilled = false;
    int64_t now_ns = clock_now_ns();
    uint64_t devices = 0;
    bool launched = false;
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        launched |= lane_issued_ns(lane) != lane->seen.issued_ns;
        unbilled |= watch_unmarked(lane, depth == SETTLE_ALL, now_ns);
        devices |= UINT64_C(1) << lane->ordinal;
    }
    for (; devices != 0; devices &= devices - 1)
        settle_device(device_peek(__builtin_ctzll(devices)), now_ns);
    lanes_collect();
    if (launched || unbilled)
        atomic_store_explicit(&last_work_ns, now_ns, memory_order_relaxed);
    /* Last, so that whoever reads it also sees whether this settling found work. */
    atomic_store_explicit(&last_settled_ns, now_ns, memory_order_release);
    return unbilled;
}

void settle_try(void)
{
    if (pthread_mutex_trylock(&meter_lock) == 0) {
        settle_locked(SETTLE_FINISHED);
        pthread_mutex_unlock(&meter_lock);
    }
}

void settle_if_due(int64_t now_ns)
{
    if (now_ns - settled_at_ns() >= SETTLE_EVERY_NS)
        settle_try();
}

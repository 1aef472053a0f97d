#include "tenant/mark.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/helper.h"

/* Places that pairs leave free, so that a stretch can always be closed. */
enum {
    KEPT_FOR_EDGES = 8
};

static bool has_pair(enum mark_kind kind)
{
    return kind == MARK_BLANK || kind == MARK_TIMED;
}

bool mark_fits(const struct lane *lane, enum mark_kind kind)
{
    unsigned used = atomic_load_explicit(&lane->head, memory_order_relaxed) - lane->reclaimed;
    return used + (has_pair(kind) ? KEPT_FOR_EDGES : 0) < LANE_MARKS;
}

void mark_drop(struct lane *lane, const struct mark *mark)
{
    if (mark->start)
        lane->spares[lane->spare_count++] = mark->start;
    if (mark->end)
        lane->spares[lane->spare_count++] = mark->end;
}

static bool get_event(struct lane *lane, CUevent *event)
{
    if (lane->spare_count > 0) {
        *event = lane->spares[--lane->spare_count];
        return true;
    }
    struct visit visit;
    CUevent made = NULL;
    if (visit_begin(&visit, lane->handle)) {
        if (driver.cuEventCreate(&made, CU_EVENT_DEFAULT) == CUDA_SUCCESS)
            *event = made;
        visit_end(&visit);
    }
    return *event != NULL;
}

static struct handover take_handover(struct lane *lane)
{
    struct lane *_Atomic *last =
        &lane->context->last_marked[hash_u64((uintptr_t)lane->stream) % CONTEXT_STREAM_HASHES];
    struct lane *other = atomic_load(last);
    if (other == lane || lane->stream == CU_STREAM_PER_THREAD)
        return (struct handover){0};
    atomic_store(last, lane);
    if (!other)
        return (struct handover){0};

    /* In this order, a timed launch in `issued_ns` shows in `timing` or in the ring. */
    struct handover handover = {.issued_ns = atomic_load(&other->issued_ns),
                                .run_ns = atomic_load(&other->run_ns)};
    handover.lane = atomic_load(&other->timing) ? NULL : other;
    handover.head = atomic_load(&other->head);
    return handover;
}

struct mark *mark_begin(struct lane *lane, enum mark_kind kind)
{
    unsigned head = atomic_load_explicit(&lane->head, memory_order_relaxed);
    unsigned tail = atomic_load_explicit(&lane->tail, memory_order_acquire);
    while (lane->reclaimed != tail)
        mark_drop(lane, &lane->marks[lane->reclaimed++ % LANE_MARKS]);
    if (!mark_fits(lane, kind))
        return NULL;

    struct mark *mark = &lane->marks[head % LANE_MARKS];
    *mark = (struct mark){.kind = kind,
                          .run_ns = atomic_load_explicit(&lane->run_ns, memory_order_relaxed),
                          .stalls_before = atomic_load_explicit(&stalls, memory_order_relaxed),
                          .before_ns = lane_issued_ns(lane),
                          .handover = take_handover(lane)};
    bool is_pair = has_pair(kind);
    bool ok = (kind == MARK_DRAINED || get_event(lane, &mark->end)) &&
              (!is_pair || get_event(lane, &mark->start));
    mark->made_ns = clock_now_ns();
    if (!ok || (is_pair && driver.cuEventRecord(mark->start, lane->stream) != CUDA_SUCCESS)) {
        mark_drop(lane, mark);
        return NULL;
    }
    return mark;
}

bool mark_end(struct lane *lane, struct mark *mark)
{
    if (mark->end && driver.cuEventRecord(mark->end, lane->stream) != CUDA_SUCCESS) {
        mark_drop(lane, mark);
        return false;
    }
    mark->closed_ns = mark->end ? clock_now_ns() : mark->made_ns;
    mark->stalls_after = atomic_load_explicit(&stalls, memory_order_relaxed);
    lane->marked_ns = lane_issued_ns(lane);
    /* Sequentially consistent, against the helper's last look before it sleeps. */
    atomic_fetch_add(&lane->head, 1);
    helper_wake();
    return true;
}

void mark_add(struct lane *lane, enum mark_kind kind)
{
    struct mark *mark = mark_begin(lane, kind);
    if (mark)
        mark_end(lane, mark);
}

void mark_move_edge(struct lane *lane)
{
    if (pthread_mutex_trylock(&meter_lock) == 0) {
        unsigned head = atomic_load(&lane->head);
        const struct mark *newest = &lane->marks[(head - 1) % LANE_MARKS];
        if (head - atomic_load(&lane->tail) > 1 && newest->kind == MARK_EDGE) {
            mark_drop(lane, newest);
            atomic_store(&lane->head, head - 1);
        }
        pthread_mutex_unlock(&meter_lock);
    }
    mark_add(lane, MARK_EDGE);
}

/* The lock keeps other threads from destroying these streams or starting to capture them. Default
 * streams are left alone: an event on the legacy stream would order other streams behind it. */
void marks_close_thread(struct lane *current)
{
    if (current && lane_is_open(current))
        mark_add(current, MARK_EDGE);
    struct thread *thread = this_thread;
    if (!thread || thread->count == (current != NULL))
        return;

    pthread_mutex_lock(&meter_lock);
    for (int i = 0; i < thread->count && !capture_possible(); i++) {
        struct lane *lane = thread->lanes[i];
        if (atomic_load(&lane->state) == LANE_RUNNING && lane_is_open(lane) &&
            !lane->context->ending && !stream_is_default(lane->stream) &&
            !capture_involves(lane->stream))
            mark_add(lane, MARK_EDGE);
    }
    pthread_mutex_unlock(&meter_lock);
}

#include "tenant/mark.h"

#include "base/clock.h"
#include "tenant/helper.h"
#include "tenant/spare_events.h"

/* Each event takes a place in the driver's queue. A program that fills that queue behind something
 * which waits for its host thread would block sooner for ours, and so for ever. */
enum {
    MOST_PAIRS = LANE_MARKS / 2,
    LAUNCHES_FOR_A_WIDER_GAP = 8
};

bool mark_can_time(const struct lane *lane)
{
    return atomic_load(&lane->head) - atomic_load(&lane->tail) < MOST_PAIRS;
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
    *event = lane->spare_count > 0 ? lane->spares[--lane->spare_count]
                                   : spare_events_take(lane->context);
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
    return handover;
}

struct mark *mark_begin(struct lane *lane, enum mark_kind kind)
{
    unsigned head = atomic_load_explicit(&lane->head, memory_order_relaxed);
    unsigned tail = atomic_load_explicit(&lane->tail, memory_order_acquire);
    while (lane->reclaimed != tail)
        mark_drop(lane, &lane->marks[lane->reclaimed++ % LANE_MARKS]);
    if (head - tail == LANE_MARKS)
        return NULL;

    struct mark *mark = &lane->marks[head % LANE_MARKS];
    *mark =
        (struct mark){.kind = kind,
                      .run_ns = atomic_load_explicit(&lane->run_ns, memory_order_relaxed),
                      .stalls_before_ns = atomic_load_explicit(&stalls_ns, memory_order_relaxed),
                      .before_ns = lane_issued_ns(lane),
                      .handover = take_handover(lane)};
    bool is_pair = kind == MARK_BLANK || kind == MARK_TIMED;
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
    mark->stalls_after_ns = atomic_load_explicit(&stalls_ns, memory_order_relaxed);
    mark->synced_stalls_ns = atomic_load_explicit(&lane->synced_stalls_ns, memory_order_relaxed);
    lane->marked_stalls_ns = mark->stalls_before_ns;
    if (mark->kind == MARK_TIMED) {
        lane->untimed = lane->next_edge = 0;
        if (!mark->prediction.measured) {
            atomic_fetch_add(&lane->unmeasured, 1);
            atomic_fetch_add(&lane->context->device->unmeasured, 1);
        }
    }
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

void mark_overflow(struct lane *lane)
{
    if (++lane->untimed >= lane->next_edge) {
        lane->next_edge = lane->untimed + (lane->untimed / LAUNCHES_FOR_A_WIDER_GAP) + 1;
        mark_add(lane, MARK_EDGE);
    }
}

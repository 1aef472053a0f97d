#include "tenant/watch.h"

#include "tenant/bill.h"

/* Well within the timeline's memory. */
#define UNMARKED_NS (25 * MILLISECOND_NS)
/* A stream is asked about launches that should have ended this long ago. */
#define ASK_AFTER_NS (2 * MILLISECOND_NS)

static void report_overdue(const struct lane *lane, int64_t when_ns)
{
    const struct device *device = lane->context->device;
    for (int level = 0; level < device->levels; level++)
        account_set_overdue(&device->accounts[level], when_ns);
}

/* The work may be queued behind any of the process's other work. */
static int64_t all_in_flight_ns(void)
{
    int64_t sum_ns = 0;
    for (const struct lane *lane = lanes; lane; lane = lane->next)
        sum_ns += lane_issued_ns(lane) - atomic_load(&lane->settled_ns);
    return sum_ns;
}

void watch_overdue(struct lane *lane, bool billing, int64_t now_ns)
{
    struct progress *progress = &lane->progress;
    if (progress->due_ns == 0)
        progress->due_ns = now_ns + queue_patience_ns(all_in_flight_ns());
    if (now_ns <= progress->due_ns)
        return;
    atomic_store(&lane->overdue, progress->started ? OVERDUE_LAUNCH : OVERDUE_STREAM);

    /* Only work that adds to the debt for ever can keep a wait for the budget from ending. While
     * other work still finishes, it may just be queued behind that. */
    progress->lifts_cap |= now_ns - lane->context->device->progressed_ns > queue_patience_ns(0);
    if (billing && progress->lifts_cap)
        report_overdue(lane, now_ns);
}

void watch_progress(struct lane *lane, int64_t now_ns)
{
    lane->context->device->progressed_ns = now_ns;
    lane->progress.due_ns = 0;
    lane->progress.lifts_cap = false;
    if (atomic_load_explicit(&lane->overdue, memory_order_relaxed) != OVERDUE_NOT) {
        atomic_store(&lane->overdue, OVERDUE_NOT);
        report_overdue(lane, 0);
    }
}

/* Since when the stream can only have been busy with work that no mark follows. */
static int64_t quiet_since_ns(const struct lane *lane, int64_t now_ns)
{
    int64_t since_ns = 0;
    for (const struct lane *other = lanes; other; other = other->next) {
        if (!lanes_interlock(lane, other))
            continue;
        if (lane_has_marks(other) || lane_issued_ns(other) != other->seen.issued_ns)
            return now_ns;
        since_ns = max_i64(since_ns, other->seen.since_ns);
    }
    return since_ns;
}

/* A launch may take far longer than its kind did before, and no mark may follow it. A stream that
 * is still busy when its stalls cannot explain it has been running such a launch. Returns whether
 * the answer settled anything. */
static bool ask_stream(struct lane *lane, int64_t from_ns, int64_t now_ns)
{
    int64_t issued_ns = lane->seen.issued_ns;
    int64_t predicted_ns = issued_ns - atomic_load(&lane->settled_ns);
    if (now_ns - max_i64(from_ns, lane->seen.since_ns) < predicted_ns + ASK_AFTER_NS ||
        lane->stream == CU_STREAM_PER_THREAD || !lane_is_usable(lane))
        return false;

    uint64_t stalls_before_ns = atomic_load(&stalls_ns);
    CUresult answer = lane_query(lane);
    if (answer == CUDA_SUCCESS) {
        bill_unmarked(lane, issued_ns, from_ns, now_ns, now_ns);
        lane->finished_ns = issued_ns;
        lane->progress.stalls_ns = stalls_before_ns;
        watch_progress(lane, now_ns);
        return true;
    }
    uint64_t synced_ns = atomic_load(&lane->synced_stalls_ns);
    int64_t solid_from_ns =
        quiet_since_ns(lane, now_ns) + lane_stall_ns(lane, atomic_load(&stalls_ns), synced_ns);
    int64_t to_ns = probe_known_until_ns(lane->context, now_ns);
    int64_t ran_ns = to_ns - solid_from_ns -
                     absences_within_ns(&lane->context->probe.absences, solid_from_ns, to_ns);
    if (answer != CUDA_ERROR_NOT_READY || ran_ns <= 0 || (to_ns < now_ns && ran_ns < predicted_ns))
        return false;
    lane->progress.unpredicted = true;
    bill_unmarked(lane, issued_ns, from_ns, solid_from_ns, to_ns);
    lane_doubt(lane, ran_ns);
    watch_overdue(lane, true, now_ns);
    return true;
}

bool watch_unmarked(struct lane *lane, bool ending, int64_t now_ns)
{
    /* In this order, a timed launch in `issued_ns` shows in `timing` or in the ring. */
    int64_t issued_ns = atomic_load(&lane->issued_ns);
    if (issued_ns != lane->seen.issued_ns)
        lane->seen = (struct sighting){issued_ns, now_ns};
    if (lane_has_marks(lane))
        return true;
    if (issued_ns <= lane->finished_ns)
        return false;

    int64_t from_ns = max_i64(lane->progress.cursor_ns, atomic_load(&lane->run_ns));
    int64_t patience_ns =
        max_i64(UNMARKED_NS, issued_ns - atomic_load(&lane->settled_ns) + (2 * ASK_AFTER_NS));
    if (!ending && (ask_stream(lane, from_ns, now_ns) || now_ns - from_ns < patience_ns))
        return issued_ns > lane->finished_ns;
    bill_unmarked(lane, issued_ns, from_ns, now_ns, now_ns);
    /* However cheap its launches seem, a busy lane is sampled this often. */
    lane_doubt(lane, 0);
    if (now_ns - lane->seen.since_ns >= UNMARKED_NS) {
        lane->finished_ns = issued_ns;
        watch_progress(lane, now_ns);
    }
    return issued_ns > lane->finished_ns;
}

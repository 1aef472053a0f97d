#include "tenant/drain.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/gate.h"
#include "tenant/mark.h"

/* A shorter step on a lone stream runs on into the next, to keep tight loops on the fast path. */
#define WORTH_A_MARK_NS (50 * MICROSECOND_NS)
/* A wait that outlasts the predictions earns one timed launch for each such length. */
#define UNEXPLAINED_NS (500 * MICROSECOND_NS)

enum {
    MOST_FORCED = 64
};

static bool is_running(const struct lane *lane)
{
    return atomic_load_explicit(&lane->state, memory_order_relaxed) == LANE_RUNNING;
}

static bool covers(const struct wait *wait, const struct lane *lane)
{
    if (wait->kind == WAIT_CONTEXT)
        return lane->handle == wait->context;
    return wait->kind != WAIT_EVENT && lane_serves(lane, wait->stream);
}

/* A tenant that is being held back loses nothing by an event before its wait, and the event shows
 * exactly when its work ended. */
static void close_before_waiting(const struct wait *wait, const struct thread *thread)
{
    struct lane *current = NULL;
    bool held = false;
    for (int i = 0; i < thread->count; i++) {
        struct lane *lane = thread->lanes[i];
        if (!is_running(lane) || !atomic_load(&lane->context->device->purse.held))
            continue;
        held = true;
        if (wait->kind == WAIT_CONTEXT ? lane == recent_lane && stream_is_default(lane->stream) &&
                                             lane_serves(lane, lane->stream)
                                       : covers(wait, lane))
            current = lane;
    }
    if (held && !capture_possible() && !(current && capture_involves(current->stream)))
        marks_close_thread(current);
}

struct drain drain_begin(struct wait wait, CUstream stream0)
{
    if (wait.kind == WAIT_COPY)
        atomic_fetch_add_explicit(&stalls, 1, memory_order_relaxed);
    const struct thread *thread = this_thread;
    if (!thread)
        return (struct drain){0};

    if (!wait.stream)
        wait.stream = stream0;
    if (wait.kind == WAIT_CONTEXT && !wait.context)
        driver.cuCtxGetCurrent(&wait.context);
    if (wait.kind == WAIT_CONTEXT || wait.kind == WAIT_STREAM)
        close_before_waiting(&wait, thread);
    return (struct drain){wait, clock_now_ns()};
}

/* Untimed launches that have become much longer show first as a wait that is too long. */
static void doubt_predictions(struct lane *lane, int64_t waited_ns)
{
    int64_t unexplained_ns = waited_ns - (2 * (lane_issued_ns(lane) - lane->synced_ns));
    unsigned stalls_now = atomic_load_explicit(&stalls, memory_order_relaxed);
    if (unexplained_ns >= 2 * UNEXPLAINED_NS && lane_issued_ns(lane) > lane->synced_ns &&
        stalls_now == lane->synced_stalls) {
        lane->forced = (int)min_i64(unexplained_ns / UNEXPLAINED_NS, MOST_FORCED);
        lane->stride = 0;
    }
    lane->synced_stalls = stalls_now;
}

static void note_drained(const struct thread *thread, struct lane *lane, int64_t waited_ns)
{
    doubt_predictions(lane, waited_ns);
    int64_t drained_ns = lane_issued_ns(lane) - lane->synced_ns;
    lane->synced_ns = lane_issued_ns(lane);
    if (drained_ns < WORTH_A_MARK_NS && thread->count == 1)
        return;

    gate_note_drained(lane, drained_ns);
    if (lane_is_open(lane))
        mark_add(lane, MARK_DRAINED);
    int running = LANE_RUNNING;
    atomic_compare_exchange_strong(&lane->state, &running, LANE_RESTING);
}

static bool stream_is_idle(const struct lane *lane)
{
    struct visit visit;
    if (!visit_begin(&visit, lane->handle))
        return false;
    bool idle = driver.cuStreamQuery(lane->stream) == CUDA_SUCCESS;
    visit_end(&visit);
    return idle;
}

/* Streams that were joined by events are idle too. See marks_close_thread about the lock. */
static void ask_other_streams(struct thread *thread, int64_t waited_ns)
{
    if (pthread_mutex_trylock(&meter_lock) != 0)
        return;
    for (int i = 0; i < thread->count && !capture_possible(); i++) {
        struct lane *lane = thread->lanes[i];
        if (is_running(lane) && !lane->context->ending && lane_serves(lane, lane->stream) &&
            !capture_involves(lane->stream) && stream_is_idle(lane))
            note_drained(thread, lane, waited_ns);
    }
    pthread_mutex_unlock(&meter_lock);
}

/* A bit for each device on which the thread has a running lane. */
static uint64_t running_devices(const struct thread *thread)
{
    uint64_t devices = 0;
    for (int i = 0; i < thread->count; i++)
        devices |= (uint64_t)is_running(thread->lanes[i]) << thread->lanes[i]->ordinal;
    return devices;
}

void drain_end(const struct drain *drain, CUresult result)
{
    struct thread *thread = this_thread;
    uint64_t busy = drain->began_ns != 0 && result == CUDA_SUCCESS ? running_devices(thread) : 0;
    if (busy == 0)
        return;

    int64_t now_ns = clock_now_ns();
    int64_t waited_ns = now_ns - drain->began_ns;
    int others = 0;
    for (int i = 0; i < thread->count; i++) {
        struct lane *lane = thread->lanes[i];
        if (is_running(lane) && covers(&drain->wait, lane))
            note_drained(thread, lane, waited_ns);
        else
            others += is_running(lane);
    }
    /* Asking costs about as much as a launch, which a wait for tiny work cannot hide. */
    if (others > 0 && waited_ns >= WORTH_A_MARK_NS / 2)
        ask_other_streams(thread, waited_ns);

    for (uint64_t idle = busy & ~running_devices(thread); idle != 0; idle &= idle - 1)
        gate_end_step(__builtin_ctzll(idle), now_ns);
}

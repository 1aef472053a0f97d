#include "tenant/drain.h"

#include "base/clock.h"
#include "tenant/edge.h"
#include "tenant/gate.h"
#include "tenant/mark.h"

/* A shorter step on a lone stream runs on into the next, to keep tight loops on the fast path. */
#define WORTH_A_MARK_NS (50 * MICROSECOND_NS)
/* A wait that outlasts its predictions by less may be the host's own delay. */
#define SUSPICIOUS_NS (1 * MILLISECOND_NS)

static bool covers(const struct wait *wait, const struct lane *lane)
{
    if (wait->kind == WAIT_CONTEXT)
        return lane->handle == wait->context;
    return wait->kind != WAIT_EVENT && lane_serves(lane, wait->stream);
}

/* A tenant that is being held back loses nothing by an event before its wait, and the event shows
 * exactly when its work ended. */
static bool is_held(const struct thread *thread)
{
    for (int i = 0; i < thread->count; i++) {
        const struct lane *lane = thread->lanes[i];
        if (lane_is_running(lane) && atomic_load(&lane->context->device->purse.held))
            return true;
    }
    return false;
}

struct drain drain_begin(struct wait wait, CUstream stream0)
{
    if (wait.kind == WAIT_COPY)
        atomic_fetch_add(&stalls_ns, work_transfer(wait.copied_bytes).key);
    const struct thread *thread = this_thread;
    if (!thread)
        return (struct drain){0};

    if (!wait.stream)
        wait.stream = stream0;
    if (wait.kind == WAIT_CONTEXT && !wait.context)
        driver.cuCtxGetCurrent(&wait.context);
    if ((wait.kind == WAIT_CONTEXT || wait.kind == WAIT_STREAM) && is_held(thread))
        edges_close_thread();
    return (struct drain){wait, atomic_load(&stalls_ns), clock_now_ns()};
}

static void note_drained(const struct drain *drain, struct lane *lane, int64_t waited_ns)
{
    atomic_store_explicit(&lane->synced_stalls_ns, drain->stalls_ns, memory_order_relaxed);
    int64_t drained_ns = lane_issued_ns(lane) - lane->synced_ns;
    lane->synced_ns = lane_issued_ns(lane);
    /* Untimed launches that have become much longer show first as a wait that is too long. */
    int64_t unexplained_ns = waited_ns - (2 * drained_ns);
    if (drained_ns > 0 && unexplained_ns >= SUSPICIOUS_NS)
        lane_doubt(lane, unexplained_ns);
    if (drained_ns < WORTH_A_MARK_NS && this_thread->count == 1)
        return;

    gate_note_drained(lane, drained_ns);
    if (lane_is_open(lane))
        mark_add(lane, MARK_DRAINED);
    lane_rest(lane);
}

/* Streams that were joined by events are idle too. */
static void ask_other_streams(const struct drain *drain, int64_t waited_ns)
{
    const struct thread *thread = this_thread;
    if (pthread_mutex_trylock(&meter_lock) != 0)
        return;
    for (int i = 0; i < thread->count; i++) {
        struct lane *lane = thread->lanes[i];
        if (lane_is_running(lane) && lane_is_usable(lane) && lane_serves(lane, lane->stream) &&
            lane_query(lane) == CUDA_SUCCESS)
            note_drained(drain, lane, waited_ns);
    }
    pthread_mutex_unlock(&meter_lock);
}

/* A bit for each device on which the thread has a running lane. */
static uint64_t running_devices(const struct thread *thread)
{
    uint64_t devices = 0;
    for (int i = 0; i < thread->count; i++)
        devices |= (uint64_t)lane_is_running(thread->lanes[i]) << thread->lanes[i]->ordinal;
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
    for (uint64_t left = busy; left != 0; left &= left - 1)
        atomic_fetch_add_explicit(&device_peek(__builtin_ctzll(left))->turn.blocked_ns, waited_ns,
                                  memory_order_relaxed);
    int others = 0;
    for (int i = 0; i < thread->count; i++) {
        struct lane *lane = thread->lanes[i];
        if (lane_is_running(lane) && covers(&drain->wait, lane))
            note_drained(drain, lane, waited_ns);
        else
            others += lane_is_running(lane);
    }
    /* Asking costs about as much as a launch, which a wait for tiny work cannot hide. */
    if (others > 0 && waited_ns >= WORTH_A_MARK_NS / 2)
        ask_other_streams(drain, waited_ns);

    for (uint64_t idle = busy & ~running_devices(thread); idle != 0; idle &= idle - 1)
        gate_end_step(__builtin_ctzll(idle), now_ns);
}

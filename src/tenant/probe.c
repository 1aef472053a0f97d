#include "tenant/probe.h"

#include "base/clock.h"
#include "base/log.h"
#include "ledger/standing.h"
#include "tenant/bill.h"
#include "tenant/capture.h"
#include "tenant/memory/book.h"
#include "tenant/memory/witness.h"
#include "tenant/settle.h"
#include "tenant/turns/backlog.h"

#define LOOK_EVERY_NS (250 * MILLISECOND_NS)
/* Less than any context takes, and more than our accounts are off by. */
#define NEIGHBOUR_BYTES (96 * MIB_BYTES)
/* A process that has begun to take memory is in NVML's list by then. */
#define LISTED_WITHIN_NS (2 * SECOND_NS)
/* While absences are rare, the neighbours are idle or keep to their turns, and it is enough to ask
 * now and then. */
#define QUIET_EVERY_NS (3 * MILLISECOND_NS)
/* Meanwhile the GPU's clock, as we read it, falls behind by 2 us. */
#define TELL_TIME_EVERY_NS (20 * MILLISECOND_NS)
#define LONGEST_UNKNOWN_NS (50 * MILLISECOND_NS)
/* A smaller correction does little harm, and comes too often to look each time. */
#define WORTH_A_LOOK_NS (10 * MILLISECOND_NS)
#define SUSPICION_LASTS_NS (50 * MILLISECOND_NS)

enum {
    /* The driver brings it into range. Few programs use that priority, or so its hardware queue. */
    HIGHEST_PRIORITY = -1000
};

static _Atomic int64_t due_ns; /* written under meter_lock */

void probe_read(struct context *context)
{
    struct probe *probe = &context->probe;
    int64_t offset_ns = 0;
    CUresult result = probe->asked_ns ? context_since_base_ns(context, probe->event, &offset_ns)
                                      : CUDA_ERROR_NOT_READY;
    if (result == CUDA_ERROR_NOT_READY)
        return;
    if (result == CUDA_SUCCESS)
        gpu_clock_bound(&context->clock, offset_ns, probe->made_ns, clock_now_ns());
    if (result == CUDA_SUCCESS && !probe->tells_time) {
        int64_t absent_ns = absences_note(&probe->absences, probe->asked_ns,
                                          gpu_clock_read(&context->clock, offset_ns));
        if (probe->overtaker.ended_ns)
            absences_refute(&probe->absences, probe->overtaker);
        standing_displaced(&context->device->accounts[0], absent_ns);
        if (probe->asked_ns < probe->suspicious_until_ns &&
            absences_are_common(&probe->absences, probe->absences.present_ns)) {
            probe->suspicious_until_ns = 0;
            bill_drop_overruns(context);
        }
    }
    probe->asked_ns = probe->overtaker.ended_ns = 0;
}

void probe_check(struct context *context, struct own_launch launch)
{
    struct probe *probe = &context->probe;
    if (!probe->event)
        return;
    probe_read(context);
    absences_refute(&probe->absences, launch);
    if (probe->asked_ns)
        probe->overtaker = (struct own_launch){launch.ended_ns, launch.ended_ns, launch.overrun_ns};
}

int64_t probe_known_until_ns(const struct context *context, int64_t now_ns)
{
    int64_t present_ns = context->probe.absences.present_ns;
    return now_ns - present_ns < LONGEST_UNKNOWN_NS ? min_i64(present_ns, now_ns) : now_ns;
}

/* Only while absences are common are probes close enough to sight a launch that really ran long.
 * Otherwise the sample is believed, unless a neighbour that has just come or woken shows up. */
bool probe_discredits(struct context *context, struct sample sample, int64_t predicted_ns)
{
    struct probe *probe = &context->probe;
    if (sample.correction_ns <= 0 ||
        !absences_may_explain(&probe->absences, sample.from_ns, sample.to_ns, predicted_ns))
        return false;
    if (absences_are_common(&probe->absences, sample.to_ns))
        return true;
    if (sample.correction_ns < WORTH_A_LOOK_NS)
        return false;
    probe->suspicious_until_ns = sample.to_ns + SUSPICION_LASTS_NS;
    if (!probe->has_neighbours) {
        probe->looked_ns = 0;
        atomic_store(&due_ns, 0);
    }
    return false;
}

/* NVML would say more, but costs each process many MiB. The tenant's own processes are no
 * neighbours: the timeline already counts their overlap once. */
static uint64_t others_bytes(struct device *device)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (driver.cuMemGetInfo_v2(&free_bytes, &total_bytes) != CUDA_SUCCESS)
        return 0;
    book_lock();
    struct holdings ours = account_holdings(&device->accounts[0]);
    book_unlock();
    uint64_t ours_bytes = ours.used_bytes + ours.reserved_bytes;
    return excess_u64(total_bytes - free_bytes, ours_bytes);
}

/* Under MPS only NVML can tell a neighbour from a fellow client. Once it has shown none, it is
 * asked again when the card's memory moves. */
static bool finds_neighbours(struct context *context, bool had_neighbours, bool accompanied)
{
    struct probe *probe = &context->probe;
    uint64_t bytes = others_bytes(context->device);
    if (!session.concurrent)
        return bytes > NEIGHBOUR_BYTES;
    int64_t now_ns = clock_now_ns();
    if (bytes > probe->others.bytes + NEIGHBOUR_BYTES ||
        probe->others.bytes > bytes + NEIGHBOUR_BYTES) {
        probe->others.bytes = bytes;
        probe->others.since_ns = now_ns;
    }
    bool asks = had_neighbours || now_ns - probe->others.since_ns < LISTED_WITHIN_NS;
    bool found = bytes > NEIGHBOUR_BYTES &&
                 (accompanied || (asks && witness_sees_beyond_mps(context->device)));
    if (found && !had_neighbours)
        log_line(LOG_DEBUG, "GPU %d has a neighbour outside MPS, so its time slices are looked for",
                 context->device->ordinal);
    return found;
}

static bool make_stream(CUstream *stream, CUevent *event)
{
    if (driver.cuStreamCreateWithPriority(stream, CU_STREAM_NON_BLOCKING, HIGHEST_PRIORITY) !=
        CUDA_SUCCESS)
        return false;
    if (driver.cuEventCreate(event, CU_EVENT_DEFAULT) == CUDA_SUCCESS)
        return true;
    driver.cuStreamDestroy_v2(*stream);
    *event = NULL;
    return false;
}

/* These calls can wait for the program's work, and that for a thread which needs the lock. */
static void look_and_send(struct context *context, bool looks, bool wants_time)
{
    struct probe *probe = &context->probe;
    bool has_neighbours = probe->has_neighbours;
    bool accompanied = context->device->turn.accompanied;
    bool pending = probe->asked_ns != 0;
    CUstream stream = probe->stream;
    CUevent event = probe->event;
    probe->in_call = true;
    pthread_mutex_unlock(&meter_lock);

    if (looks)
        has_neighbours = finds_neighbours(context, has_neighbours, accompanied);
    bool sends = (has_neighbours || wants_time) && !pending;
    bool failed = sends && !event && !make_stream(&stream, &event);
    int64_t made_ns = clock_now_ns();
    bool sent = sends && !failed && driver.cuEventRecord(event, stream) == CUDA_SUCCESS;
    int64_t asked_ns = clock_now_ns();

    pthread_mutex_lock(&meter_lock);
    probe->in_call = false;
    probe->has_neighbours = has_neighbours;
    probe->failed = failed;
    probe->stream = stream;
    probe->event = event;
    if (sent) {
        probe->tells_time = !has_neighbours;
        probe->made_ns = made_ns;
        probe->asked_ns = asked_ns;
    }
}

bool probes_are_in_call(void)
{
    const struct context *context = contexts;
    while (context && !context->probe.in_call)
        context = context->next;
    return context != NULL;
}

void probe_discard(struct context *context)
{
    struct probe *probe = &context->probe;
    struct visit visit;
    if (!probe->event || !visit_begin(&visit, context->handle))
        return;
    driver.cuEventDestroy_v2(probe->event);
    driver.cuStreamDestroy_v2(probe->stream);
    visit_end(&visit);
    probe->event = NULL;
    probe->asked_ns = probe->overtaker.ended_ns = 0;
}

/* A probe from an idle context would make the driver switch to it for nothing. */
static bool has_work(const struct context *context, int64_t now_ns)
{
    const struct turn *turn = &context->device->turn;
    if (turn->seat.state == SEAT_WAITING && turn->contested)
        return false;
    for (const struct lane *lane = lanes; lane; lane = lane->next) {
        if (lane->context == context && atomic_load(&lane->overdue) != OVERDUE_STREAM &&
            (lane_has_marks(lane) || backlog_of_lane_ns(lane, now_ns) > 0 ||
             (lane_is_running(lane) && lane_issued_ns(lane) > lane->finished_ns)))
            return true;
    }
    return false;
}

static bool shares_process(const struct context *context)
{
    const struct context *other = contexts;
    while (other && (other == context || other->device != context->device || !other->base))
        other = other->next;
    return other != NULL;
}

static int64_t attend(struct context *context, int64_t now_ns)
{
    struct probe *probe = &context->probe;
    bool looks = now_ns - probe->looked_ns >= LOOK_EVERY_NS;
    bool lively = absences_are_common(&probe->absences, now_ns);
    int64_t next_ns = now_ns + (lively ? ABSENCE_ASK_EVERY_NS : QUIET_EVERY_NS);
    bool wants_time = now_ns - probe->made_ns >= TELL_TIME_EVERY_NS &&
                      atomic_load(&context->device->purse.held) && shares_process(context);
    if (!probe->has_neighbours && !looks && !wants_time)
        return probe->looked_ns + LOOK_EVERY_NS;
    struct visit visit;
    if (!has_work(context, now_ns) || !visit_begin(&visit, context->handle))
        return next_ns;
    probe->looked_ns = looks ? now_ns : probe->looked_ns;
    probe_read(context);
    look_and_send(context, looks, wants_time);
    visit_end(&visit);
    return next_ns;
}

int64_t probes_tick(int64_t now_ns)
{
    int64_t next_ns = atomic_load(&due_ns);
    if (now_ns < next_ns)
        return next_ns;
    next_ns = now_ns + (LOOK_EVERY_NS / 8);
    if (session_run_state() >= RUN_EVICTING)
        return next_ns;
    pthread_mutex_lock(&meter_lock);
    for (struct context *context = contexts; context; context = context->next) {
        struct probe *probe = &context->probe;
        if (probe->has_neighbours)
            settle_locked(SETTLE_FINISHED);
        if (context->ending || probe->failed)
            continue;
        if (context->base)
            next_ns = min_i64(next_ns, attend(context, now_ns));
        else if (has_work(context, now_ns))
            next_ns = min_i64(next_ns, now_ns + QUIET_EVERY_NS);
    }
    atomic_store(&due_ns, next_ns);
    pthread_mutex_unlock(&meter_lock);
    return next_ns;
}

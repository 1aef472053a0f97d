#include "tenant/launch.h"

#include "base/clock.h"
#include "tenant/attributes/owed.h"
#include "tenant/blind.h"
#include "tenant/diagnosis/diagnosis.h"
#include "tenant/gate.h"
#include "tenant/helper.h"
#include "tenant/mark.h"
#include "tenant/memory/room.h"
#include "tenant/session.h"
#include "tenant/settle.h"

enum {
    /* An empty pair reads true only on a busy stream or a quick host, so many are tried. */
    FIRST_BLANKS = 3,
    BLANK_EVERY_SAMPLES = 16,
    BLANKS_UNTIL_SAMPLE = 1024
};

/* Whether to time this launch. One that is timed for certain stands only for itself. */
static bool draw(struct lane *lane, struct prediction *prediction)
{
    int32_t stride = atomic_load_explicit(&lane->stride, memory_order_relaxed);
    bool timed = true;
    if (atomic_load(&lane->forced) > 0) {
        prediction->chance = CHANCE_ALWAYS;
        stride = atomic_fetch_sub(&lane->forced, 1) > 1 ? 0 : cost_next_stride(&lane->random);
    } else if (prediction->chance < CHANCE_ALWAYS) {
        stride -= prediction->chance;
        timed = stride <= 0;
        if (timed)
            stride = (int32_t)max_i64(stride + cost_next_stride(&lane->random), 1);
    }
    atomic_store_explicit(&lane->stride, stride, memory_order_relaxed);
    return timed;
}

static void start_run(struct lane *lane)
{
    if (atomic_load(&lane->settled_ns) >= lane_issued_ns(lane) || !lane_is_open(lane))
        atomic_store_explicit(&lane->run_ns, clock_now_ns(), memory_order_relaxed);
    lane->marked_stalls_ns = atomic_load_explicit(&stalls_ns, memory_order_relaxed);
    int resting = LANE_RESTING;
    atomic_compare_exchange_strong(&lane->state, &resting, LANE_RUNNING);
    helper_wake();
}

static bool blank_is_due(struct context *context)
{
    if (atomic_load_explicit(&context->samples, memory_order_relaxed) >= BLANKS_UNTIL_SAMPLE)
        return false;
    unsigned sample = atomic_fetch_add(&context->samples, 1);
    return sample < FIRST_BLANKS || sample % BLANK_EVERY_SAMPLES == 0;
}

/* When kernels are about as short as the launch call, the one before would hold the first event up
 * by a microsecond or two, too little for the clocks to show, and the pair would read that much too
 * little. Only such kernels have the least chance, so this is a rare wait of microseconds. */
static void let_short_work_finish(struct prediction prediction)
{
    if (prediction.chance > CHANCE_LEAST)
        return;
    int64_t until_ns = clock_now_ns() + min_i64(prediction.cost_ns, COST_SHORTEST_NS);
    while (clock_now_ns() < until_ns) {
    }
}

static void start_timing(struct launch *launch, enum work_kind kind, uint64_t hash,
                         struct prediction prediction)
{
    struct lane *lane = launch->lane;
    if (!mark_can_time(lane)) {
        launch->mishap = LAUNCH_NO_ROOM;
        return;
    }
    if (blank_is_due(lane->context))
        mark_add(lane, MARK_BLANK);
    let_short_work_finish(prediction);
    struct mark *mark = mark_begin(lane, MARK_TIMED);
    if (!mark) {
        launch->mishap = LAUNCH_BLIND;
        return;
    }
    mark->hash = hash;
    mark->prediction = prediction;
    mark->runs_while_call = kind == WORK_GRAPH || session.launches_block;
    atomic_store_explicit(&lane->timing, true, memory_order_release);
    mark->called_ns = clock_now_ns();
    launch->mark = mark;
}

/* Leaves what the usual launch needs. A kind's first few launches all come this way, and so do
 * those of its neighbours in a loop. */
static void pave_way(const struct launch *launch, uint64_t hash, uint32_t stamp)
{
    struct lane *lane = launch->lane;
    struct cost_entry *entry = costs_find(hash);
    if (entry && !launch->debut.key)
        atomic_store_explicit(&entry->stamp, stamp, memory_order_relaxed);
    if (lane->last_slow.issued_ns == lane_issued_ns(lane))
        costs_note_order(lane->last_slow.hash, hash);
    lane->last_slow.hash = hash;
    lane->last_slow.issued_ns = lane_issued_ns(lane) + launch->predicted_ns;
}

CUresult launch_begin_slowly(struct launch *launch, struct work work, struct provision provision)
{
    CUstream stream = work.stream;
    launch->lane = NULL;
    launch->is_usual = false;
    launch->mark = NULL;
    launch->mishap = LAUNCH_AS_PLANNED;
    launch->debut.key = 0;
    if (work.kind == WORK_STALL) {
        atomic_fetch_add_explicit(&stalls_ns, work.key, memory_order_relaxed);
        return CUDA_SUCCESS;
    }
    CUresult asked = CUDA_SUCCESS;
    if (capture_possible() && capture_ask(stream, &asked))
        return code_capture_launch(stream, work.function);
    /* A guess would either put our events into a capture, or let the launch run unbilled. */
    if (driver_broke(asked))
        return asked;
    CUresult refusal = CUDA_SUCCESS;
    struct lane *lane = lane_get(stream, &refusal);
    if (!lane) {
        launch->mishap = LAUNCH_BLIND;
        /* A copy between two contexts needs no current one. */
        if (refusal == CUDA_SUCCESS && (work.function || work.kind == WORK_GRAPH))
            refusal = blind_check(NULL, stream);
        return refusal == CUDA_SUCCESS && provision.begin ? provision.begin(provision.data)
                                                          : refusal;
    }

    uint64_t hash = costs_hash(work.key, lane->ordinal);
    struct prediction prediction = launch_predict(costs_find(hash));
    bool resting = atomic_load_explicit(&lane->state, memory_order_relaxed) == LANE_RESTING;
    bool timed = draw(lane, &prediction);
    /* A capture may have begun by a call that we do not know, and no event of ours may enter it. */
    bool at_gate = lane_is_at_gate(lane);
    if ((timed || at_gate) && capture_involves(stream))
        return CUDA_SUCCESS;

    if (!prediction.measured && (refusal = blind_check(lane, stream)) != CUDA_SUCCESS)
        return refusal;

    enum passage passage =
        timed || resting || at_gate ? gate_pass(lane, hash, prediction) : PASSAGE_FREE;
    resting |= passage != PASSAGE_FREE;
    if (passage == PASSAGE_HELD) {
        /* Much may have been learned meanwhile, and a thread just woken is no fair sample. */
        prediction = launch_predict(costs_find(hash));
        timed = prediction.chance == CHANCE_ALWAYS;
    }
    uint32_t stamp = code_stamp(lane->handle, hash);
    refusal = provision.begin ? provision.begin(provision.data)
                              : code_begin_launch(&launch->debut, lane->handle, work.function);
    if (refusal != CUDA_SUCCESS)
        return refusal;
    if (resting)
        start_run(lane);
    launch->lane = lane;
    launch->predicted_ns = prediction.cost_ns;
    pave_way(launch, hash, stamp);
    if (timed)
        start_timing(launch, work.kind, hash, prediction);
    return CUDA_SUCCESS;
}

static void bill(const struct launch *launch, CUresult result)
{
    struct lane *lane = launch->lane;
    struct mark *mark = launch->mark;
    if (mark)
        mark->returned_ns = clock_now_ns();
    if (result == CUDA_SUCCESS && lane)
        lane_issue(lane, launch->predicted_ns);
    if (result == CUDA_SUCCESS && (mark || launch->mishap == LAUNCH_BLIND))
        blind_note_launch(lane);
    if (!mark) {
        if (result == CUDA_SUCCESS && launch->mishap == LAUNCH_BLIND)
            blind_note_lost(lane);
        else if (result == CUDA_SUCCESS && launch->mishap == LAUNCH_NO_ROOM)
            mark_overflow(lane);
        return;
    }
    if (result != CUDA_SUCCESS)
        mark_drop(lane, mark);
    else if (!mark_end(lane, mark))
        blind_note_lost(lane);
    atomic_store_explicit(&lane->timing, false, memory_order_release);
    lane_spend(lane);
    /* Many new kinds in a row fill the ring well within a millisecond. */
    if (mark_can_time(lane))
        settle_if_due(mark->returned_ns);
    else
        settle_try();
}

void launch_end_slowly(struct launch *launch, CUresult result)
{
    bill(launch, result);
    if (launch->debut.key)
        code_end_launch(&launch->debut, result == CUDA_SUCCESS);
}

CUresult launch_multi_device(cuLaunchCooperativeKernelMultiDevice_fn real, CUDA_LAUNCH_PARAMS *list,
                             unsigned count, unsigned flags)
{
    struct launch launches[MOST_DEVICES];
    unsigned begun = 0;
    CUresult result = CUDA_SUCCESS;
    room_forget_refusal();
    /* The driver rejects a list that names a stream twice, and a lane has one launch at a time. */
    while (list && begun < count && begun < MOST_DEVICES && result == CUDA_SUCCESS) {
        const CUDA_LAUNCH_PARAMS *one = &list[begun];
        struct work work =
            work_kernel(one->function, one->gridDimX, one->gridDimY, one->gridDimZ, one->hStream);
        for (unsigned i = 0; i < begun; i++) {
            if (list[i].hStream == one->hStream)
                work = work_stall();
        }
        owed_before_use((struct size_use){one->function, one->sharedMemBytes, one->hStream, NULL});
        result = launch_begin(&launches[begun], work, CU_STREAM_LEGACY);
        begun += result == CUDA_SUCCESS;
    }
    if (result == CUDA_SUCCESS)
        result = real(list, count, flags);
    for (unsigned i = 0; i < begun; i++)
        launch_end(&launches[i], result);
    return result == CUDA_SUCCESS ? result : diagnose_launches(list, count, result);
}

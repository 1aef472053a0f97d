/* The way of every launch: predict its cost, and now and then check the budget and time it. */
#ifndef TRANCHE_TENANT_LAUNCH_H
#define TRANCHE_TENANT_LAUNCH_H

#include "tenant/capture.h"
#include "tenant/lane.h"
#include "tenant/memory/code.h"
#include "tenant/work.h"

/* What a wrapper keeps across the driver's call. */
struct launch {
    struct lane *lane; /* NULL: nothing to bill */
    int64_t predicted_ns;
    bool is_usual; /* its prediction is all there is to do, and the rest is not set */

    struct mark *mark; /* NULL: not timed */
    enum {
        LAUNCH_AS_PLANNED,
        LAUNCH_NO_ROOM, /* it should have been timed, and the lane has enough pairs in flight */
        LAUNCH_BLIND    /* it should have been timed or billed, and the driver would not */
    } mishap;
    struct debut debut; /* only its key is set unless this is a first launch */
};

/* What finds the memory for a launch. It runs after the gate, so that no room is held, and nothing
 * measured, while the launch waits. */
struct provision {
    CUresult (*begin)(void *data); /* NULL for a kernel's, or none */
    void *data;
};

/* The work's stream is not NULL. */
OUT_OF_LINE CUresult launch_begin_slowly(struct launch *launch, struct work work,
                                         struct provision provision);
OUT_OF_LINE void launch_end_slowly(struct launch *launch, CUresult result);

static inline void lane_issue(struct lane *lane, int64_t predicted_ns)
{
    atomic_store_explicit(&lane->issued_ns, lane_issued_ns(lane) + predicted_ns,
                          memory_order_release);
}

/* At least 1, so that a lane's sum shows every launch. */
static inline struct prediction launch_predict(const struct cost_entry *entry)
{
    struct prediction prediction = costs_predict_from(entry);
    prediction.cost_ns++;
    return prediction;
}

/* Whether the thread's last lane can take the work as it stands. */
static inline bool launch_carries_on(const struct lane *lane, struct work work)
{
    return USUALLY(lane) && USUALLY(lane_is_running(lane)) && USUALLY(!lane_is_at_gate(lane)) &&
           USUALLY(!capture_possible()) && USUALLY(lane_serves(lane, work.stream));
}

/* The work's entry, unless it has none or this may be a kernel's first launch. */
static inline const struct cost_entry *launch_familiar(const struct lane *lane, struct work work)
{
    uint64_t hash = costs_hash(work.key, lane->ordinal);
    const struct cost_entry *entry = costs_find(hash);
    bool is_familiar =
        USUALLY(entry) && (RARELY(!work.function) ||
                           USUALLY(atomic_load_explicit(&entry->stamp, memory_order_relaxed) ==
                                   code_stamp(lane->handle, hash)));
    return is_familiar ? entry : NULL;
}

/* May sleep. On an error the call is refused, and launch_end is not called. */
static inline CUresult launch_begin(struct launch *launch, struct work work, CUstream stream0)
{
    work.stream = work.stream ? work.stream : stream0;
    struct lane *lane = recent_lane;
    const struct cost_entry *entry = work.kind != WORK_STALL && launch_carries_on(lane, work)
                                         ? launch_familiar(lane, work)
                                         : NULL;
    if (entry) {
        costs_prefetch_next(entry);
        struct prediction prediction = launch_predict(entry);
        int32_t stride = atomic_load_explicit(&lane->stride, memory_order_relaxed);
        if (USUALLY(prediction.chance < stride) && USUALLY(prediction.chance < CHANCE_ALWAYS)) {
            atomic_store_explicit(&lane->stride, stride - prediction.chance, memory_order_relaxed);
            launch->lane = lane;
            launch->predicted_ns = prediction.cost_ns;
            launch->is_usual = true;
            return CUDA_SUCCESS;
        }
    }
    return launch_begin_slowly(launch, work, (struct provision){0});
}

static inline void launch_end(struct launch *launch, CUresult result)
{
    if (RARELY(!launch->is_usual))
        launch_end_slowly(launch, result);
    else if (USUALLY(result == CUDA_SUCCESS))
        lane_issue(launch->lane, launch->predicted_ns);
}

CUresult launch_multi_device(cuLaunchCooperativeKernelMultiDevice_fn real, CUDA_LAUNCH_PARAMS *list,
                             unsigned count, unsigned flags);

#endif

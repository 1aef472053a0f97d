/* The way of every launch: predict its cost, and now and then check the budget and time it. */
#ifndef TRANCHE_TENANT_LAUNCH_H
#define TRANCHE_TENANT_LAUNCH_H

#include "tenant/capture.h"
#include "tenant/lane.h"
#include "tenant/work.h"

/* What a wrapper keeps across the driver's call. */
struct launch {
    struct lane *lane; /* NULL: nothing to bill */
    struct mark *mark; /* NULL: not timed */
    int64_t predicted_ns;
    enum {
        LAUNCH_AS_PLANNED,
        LAUNCH_NO_ROOM, /* it should have been timed, and the lane has enough pairs in flight */
        LAUNCH_BLIND    /* it should have been timed or billed, and the driver would not */
    } mishap;
};

CUresult launch_begin_slowly(struct launch *launch, enum work_kind kind, uint64_t key,
                             CUstream stream);
void launch_end_slowly(const struct launch *launch, CUresult result);

static inline void lane_issue(struct lane *lane, int64_t predicted_ns)
{
    atomic_store_explicit(&lane->issued_ns, lane_issued_ns(lane) + predicted_ns,
                          memory_order_release);
}

/* At least 1, so that a lane's sum shows every launch. */
static inline struct prediction launch_predict(uint64_t hash)
{
    struct prediction prediction = costs_predict(hash);
    prediction.cost_ns++;
    return prediction;
}

/* May sleep. On an error the call is refused, and launch_end is not called. */
static inline CUresult launch_begin(struct launch *launch, struct work work, CUstream stream0)
{
    if (work.kind == WORK_STALL) {
        *launch = (struct launch){0};
        atomic_fetch_add_explicit(&stalls_ns, work.key, memory_order_relaxed);
        return CUDA_SUCCESS;
    }
    CUstream stream = work.stream ? work.stream : stream0;
    struct lane *lane = recent_lane;
    if (lane && lane_is_running(lane) && !capture_possible() && lane_serves(lane, stream)) {
        struct prediction prediction = launch_predict(costs_hash(work.key, lane->ordinal));
        int32_t stride = atomic_load_explicit(&lane->stride, memory_order_relaxed);
        if (prediction.chance < stride && prediction.chance < CHANCE_ALWAYS) {
            atomic_store_explicit(&lane->stride, stride - prediction.chance, memory_order_relaxed);
            *launch = (struct launch){.lane = lane, .predicted_ns = prediction.cost_ns};
            return CUDA_SUCCESS;
        }
    }
    return launch_begin_slowly(launch, work.kind, work.key, stream);
}

static inline void launch_end(const struct launch *launch, CUresult result)
{
    if (launch->mark || launch->mishap)
        launch_end_slowly(launch, result);
    else if (launch->lane && result == CUDA_SUCCESS)
        lane_issue(launch->lane, launch->predicted_ns);
}

CUresult launch_multi_device(cuLaunchCooperativeKernelMultiDevice_fn real, CUDA_LAUNCH_PARAMS *list,
                             unsigned count, unsigned flags);

#endif

#include "cuda/plan.h"

#include "base/units.h"
#include "cuda/code/library.h"
#include "cuda/code/occupancy.h"
#include "cuda/code/shape.h"
#include "cuda/memory/allocation.h"
#include "cuda/mps.h"
#include "machine/mig.h"

#include <string.h>

#define KERNEL_DRAM_LOAD 0.3F /* of one that keeps every SM active */
#define BRIEF_NS 1000
#define ITERATION_NS 2
#define LONGEST_KERNEL_NS (3000 * SECOND_NS)

enum {
    MOST_PARAMETER_BYTES = 32764
};

/* Every behaviour but `work` takes the start of this list. */
struct parameters {
    uint64_t address;
    uint32_t value;
    uint64_t timeout_ns;
};

static uint64_t wave_blocks(const struct launch *launch, int sms)
{
    return (uint64_t)sms * occupancy_by_threads(volume(launch->block));
}

CUresult plan_read_parameter(const struct launch *launch, size_t index, size_t offset, void *value,
                             size_t bytes)
{
    const char *source = launch->params ? launch->params[index] : NULL;
    for (void **pair = launch->extra; pair && pair[0]; pair += 2) {
        if ((uintptr_t)pair[0] == EXTRA_BUFFER && pair[1])
            source = (const char *)pair[1] + offset;
    }
    if (!source)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(value, source, bytes);
    return CUDA_SUCCESS;
}

static CUresult plan_work(const struct launch *launch, uint64_t wave, struct op *op)
{
    uint32_t iterations = 0;
    TRY(plan_read_parameter(launch, 0, 0, &iterations, sizeof iterations));
    uint64_t waves = ((volume(launch->grid) - 1) / wave) + 1;
    double run_ns = (double)iterations * ITERATION_NS * (double)waves;
    op->cost_ns = run_ns < (double)LONGEST_KERNEL_NS ? (int64_t)run_ns : LONGEST_KERNEL_NS;
    return CUDA_SUCCESS;
}

static CUresult plan_flag(const struct launch *launch, enum behaviour behaviour, struct op *op,
                          struct context *context)
{
    struct parameters p = {0};
    TRY(plan_read_parameter(launch, 0, 0, &p.address, sizeof p.address));
    if (behaviour != BEHAVIOUR_ADD_ONE)
        TRY(plan_read_parameter(launch, 1, offsetof(struct parameters, value), &p.value,
                                sizeof p.value));
    if (behaviour == BEHAVIOUR_WAIT_FLAG)
        TRY(plan_read_parameter(launch, 2, offsetof(struct parameters, timeout_ns), &p.timeout_ns,
                                sizeof p.timeout_ns));
    if (allocation_find_word(p.address, sizeof p.value, op) != CUDA_SUCCESS) {
        mps_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS);
        return CUDA_SUCCESS;
    }
    op->effect.value = p.value;
    if (behaviour == BEHAVIOUR_WAIT_FLAG) {
        op->kind = OP_SPIN;
        op->watched = true;
        op->timeout_ns = (int64_t)min_u64(p.timeout_ns, INT64_MAX);
        op->effect.comparison = COMPARE_AT_LEAST;
    } else {
        op->effect.kind = behaviour == BEHAVIOUR_SET_FLAG ? EFFECT_STORE : EFFECT_ADD_ONE;
    }
    return CUDA_SUCCESS;
}

static CUresult plan_marks(const struct launch *launch, struct op *op, struct context *context)
{
    uint64_t address = 0;
    TRY(plan_read_parameter(launch, 0, 0, &address, sizeof address));
    /* Under MPS, the card numbers each client's SMs from 0. */
    struct sm_set sms =
        context->green && !mps_is_joined() ? context->sms : sm_set_first(context_sms(context));
    struct sm_set marked = sm_set_take(&sms, (int)min_u64(volume(launch->grid), MOST_SMS));
    int last = MOST_SMS - 1;
    while (!sm_set_has(&marked, last))
        last--;
    if (allocation_find_word(address, sizeof(uint32_t), op) != CUDA_SUCCESS ||
        allocation_at(address + ((uint64_t)(last + 1) * sizeof(uint32_t)) - 1) !=
            allocation_at(address)) {
        mps_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS);
        return CUDA_SUCCESS;
    }
    op->effect.kind = EFFECT_MARK;
    op->effect.marked = marked;
    return CUDA_SUCCESS;
}

/* Blocks spread over the SMs before they share one. */
static void plan_loads(const struct launch *launch, uint64_t blocks, int card, int own_sms,
                       float loads[LOAD_COUNT])
{
    uint64_t sms = (uint64_t)card_sms(card);
    uint64_t threads = blocks * align_up_u64(volume(launch->block), WARP_THREADS);
    loads[LOAD_ENGINE] = 1;
    loads[LOAD_SMS] = (float)min_u64(blocks, (uint64_t)own_sms) / (float)sms;
    loads[LOAD_WARPS] =
        (float)min_u64(threads, (uint64_t)own_sms * SM_THREADS) / (float)(sms * SM_THREADS);
    loads[LOAD_DRAM] = loads[LOAD_SMS] * KERNEL_DRAM_LOAD;
}

CUresult plan_launch(struct context *context, const struct launch *launch, struct op *op,
                     struct function **function)
{
    TRY(library_resolve(launch->function, context->base, function));
    int sms = context_sms(context);
    TRY(shape_check(launch, *function, context));
    const struct entry *entry = (*function)->entry;
    if ((entry->parameter_count > 0 && !launch->params == !launch->extra) ||
        entry->parameter_bytes > MOST_PARAMETER_BYTES)
        return CUDA_ERROR_INVALID_VALUE;

    uint64_t wave = wave_blocks(launch, sms);
    uint64_t blocks = min_u64(volume(launch->grid), wave);
    *op =
        (struct op){.kind = OP_WORK,
                    .cost_ns = BRIEF_NS,
                    .sms = context->sms,
                    .room = (double)blocks / (double)wave_blocks(launch, card_sms(context->card))};
    plan_loads(launch, blocks, context->card, sms, op->loads);
    if ((*function)->behaviour == BEHAVIOUR_WORK)
        TRY(plan_work(launch, wave, op));
    else if ((*function)->behaviour == BEHAVIOUR_MARK_SMS)
        TRY(plan_marks(launch, op, context));
    else if ((*function)->behaviour != BEHAVIOUR_BRIEF)
        TRY(plan_flag(launch, (*function)->behaviour, op, context));
    op->cost_ns += GAP_NS;
    return CUDA_SUCCESS;
}

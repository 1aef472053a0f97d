/* The shapes in which a card will launch a kernel. */
#ifndef TRANCHE_SIM_CUDA_CODE_SHAPE_H
#define TRANCHE_SIM_CUDA_CODE_SHAPE_H

#include "cuda/code/function.h"
#include "cuda/plan.h"

static inline uint64_t volume(const unsigned sides[3])
{
    return (uint64_t)sides[0] * sides[1] * sides[2];
}

/* What its registers and launch bounds allow a block. */
unsigned shape_most_threads(const struct entry *entry);

bool shape_lacks_registers(const struct launch *launch, const struct entry *entry);

CUresult shape_check(const struct launch *launch, const struct function *function,
                     const struct context *context);

CUresult shape_largest_cluster(int *blocks, CUfunction handle, const CUlaunchConfig *config);

#endif

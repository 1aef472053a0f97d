/* What a kernel of some shape costs, fills and does, as an operation for the engine. */
#ifndef TRANCHE_SIM_CUDA_PLAN_H
#define TRANCHE_SIM_CUDA_PLAN_H

#include "cuda/stream.h"

enum {
    EXTRA_BUFFER = 1, /* the key of the packed parameters in `extra` */
    EXTRA_SIZE = 2
};

struct function;

struct launch {
    CUfunction function;
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void **params, **extra;
    bool cooperative;
    unsigned cluster[3]; /* zeros if it names none */
    bool is_recorded;    /* in a graph, whose registers are checked when it is instantiated */
};

CUresult plan_launch(struct context *context, const struct launch *launch, struct op *op,
                     struct function **function);

/* Copies parameter `index`, which lies at `offset` when they come packed in one buffer. */
CUresult plan_read_parameter(const struct launch *launch, size_t index, size_t offset, void *value,
                             size_t bytes);

#endif

/* A launch as the program asked for it. The table in driver/hooks.h describes each call with one of
 * these functions. They are inlined, so a launch that succeeds builds no such struct. */
#ifndef TRANCHE_TENANT_ATTEMPT_H
#define TRANCHE_TENANT_ATTEMPT_H

#include "driver/cuda_memory_types.h"
#include "policy/shape.h"
#include "tenant/work.h"

struct attempt {
    CUfunction function; /* or a kernel */
    struct shape shape;
    CUstream stream;
    CUcontext context; /* that a node names, or NULL */
    const CUlaunchAttribute *attributes;
    unsigned attribute_count;
    void *const *extra; /* the arguments, if they come packed */
    enum {
        ATTEMPT_WHOLE,
        ATTEMPT_LEGACY, /* other calls have set its block and its shared memory */
        ATTEMPT_EMPTY   /* the call describes no kernel */
    } kind;
};

/* The structs that describe a launch name these fields alike. */
#define SHAPE_IN(launch)                                                                      \
    ((struct shape){.grid = {(launch)->gridDimX, (launch)->gridDimY, (launch)->gridDimZ},     \
                    .block = {(launch)->blockDimX, (launch)->blockDimY, (launch)->blockDimZ}, \
                    .shared_bytes = (launch)->sharedMemBytes})

static inline struct attempt attempt_kernel(CUfunction function, unsigned gx, unsigned gy,
                                            unsigned gz, unsigned bx, unsigned by, unsigned bz,
                                            unsigned shared_bytes, CUstream stream)
{
    return (struct attempt){
        .function = function,
        .shape = {.grid = {gx, gy, gz}, .block = {bx, by, bz}, .shared_bytes = shared_bytes},
        .stream = stream};
}

static inline struct attempt attempt_cooperative(struct attempt attempt)
{
    attempt.shape.cooperative = true;
    return attempt;
}

static inline struct attempt attempt_packed(struct attempt attempt, void *const *extra)
{
    attempt.extra = extra;
    return attempt;
}

static inline struct attempt attempt_configured(const CUlaunchConfig *config, CUfunction function)
{
    if (!config)
        return (struct attempt){.kind = ATTEMPT_EMPTY};
    return (struct attempt){.function = function,
                            .shape = SHAPE_IN(config),
                            .stream = config->hStream,
                            .attributes = config->attrs,
                            .attribute_count = config->numAttrs};
}

static inline struct attempt attempt_legacy(CUfunction function, int width, int height,
                                            CUstream stream)
{
    return (struct attempt){.function = function,
                            .shape.grid = {(unsigned)width, (unsigned)height, 1},
                            .stream = stream,
                            .kind = ATTEMPT_LEGACY};
}

static inline struct attempt attempt_node_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    if (!params)
        return (struct attempt){.kind = ATTEMPT_EMPTY};
    return (struct attempt){
        .function = params->func, .shape = SHAPE_IN(params), .extra = params->extra};
}

/* The driver ignores the last two fields when there is a function, so they may hold anything. */
static inline struct attempt attempt_node_v2(const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    if (!params)
        return (struct attempt){.kind = ATTEMPT_EMPTY};
    return (struct attempt){.function = params->func ? params->func : (CUfunction)params->kern,
                            .shape = SHAPE_IN(params),
                            .context = params->func ? NULL : params->ctx,
                            .extra = params->extra};
}

static inline struct attempt attempt_node(const CUgraphNodeParams *params)
{
    bool is_kernel = params && params->type == CU_GRAPH_NODE_TYPE_KERNEL;
    return attempt_node_v2(is_kernel ? &params->kernel : NULL);
}

#define ATTEMPT_OF_NODE(params) \
    _Generic(params, \
        const CUDA_KERNEL_NODE_PARAMS_v1 *: attempt_node_v1, \
        const CUDA_KERNEL_NODE_PARAMS_v2 *: attempt_node_v2, \
        CUgraphNodeParams *: attempt_node)(params)

static inline struct work attempt_work(struct attempt attempt)
{
    const uint32_t *grid = attempt.shape.grid;
    if (attempt.kind == ATTEMPT_EMPTY)
        return work_stall();
    return work_kernel(attempt.function, grid[0], grid[1], grid[2], attempt.stream);
}

static inline void attempt_apply(struct attempt *attempt, CUlaunchAttributeID which,
                                 const CUlaunchAttributeValue *value)
{
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
        attempt->shape.cooperative = value->cooperative != 0;
    } else if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        attempt->shape.cluster[0] = value->clusterDim.x;
        attempt->shape.cluster[1] = value->clusterDim.y;
        attempt->shape.cluster[2] = value->clusterDim.z;
    }
}

#endif

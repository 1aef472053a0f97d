#ifndef TRANCHE_SIM_CUDA_LAUNCH_H
#define TRANCHE_SIM_CUDA_LAUNCH_H

#include "cuda/plan.h"

/* A launch that a graph keeps, with its own copy of the arguments. Counted. */
struct kernel_call {
    int references;
    struct kernel_needs needs;
    struct launch launch;
    CUDA_KERNEL_NODE_PARAMS_v2 params;
    char *arguments;
};

/* Plans a launch for a graph. The caller drops the call. */
CUresult launch_record(struct context *context, const struct launch *launch, struct op *op,
                       struct kernel_call **call);

/* These take NULL. */
void kernel_call_keep(struct kernel_call *call);
void kernel_call_drop(struct kernel_call *call);

void launch_take_attribute(struct launch *launch, CUlaunchAttributeID which,
                           const CUlaunchAttributeValue *value);

CUresult launch_kernel(struct stream *stream, struct launch launch);
CUresult launch_with_config(const CUlaunchConfig *config, CUfunction function, void **params,
                            void **extra);
CUresult launch_on_devices(const CUDA_LAUNCH_PARAMS *list, unsigned count);
CUresult launch_describe_parameter(CUfunction handle, size_t index, size_t *offset, size_t *bytes);
CUresult launch_grid(struct stream *stream, CUfunction handle, int width, int height);

#endif

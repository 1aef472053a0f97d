#include "cuda/launch.h"

#include "cuda/code/library.h"
#include "cuda/code/shape.h"
#include "cuda/graph/capture.h"

#include <stdlib.h>
#include <string.h>

static CUresult copy_arguments(const struct launch *launch, const struct entry *entry,
                               struct kernel_call *call)
{
    call->arguments = must_allocate(entry->parameter_bytes);
    call->params.kernelParams = must_allocate(entry->parameter_count * sizeof(void *));
    for (size_t i = 0; i < entry->parameter_count; i++) {
        struct slot slot = entry->parameters[i];
        call->params.kernelParams[i] = call->arguments + slot.offset;
        TRY(plan_read_parameter(launch, i, slot.offset, call->arguments + slot.offset, slot.bytes));
    }
    return CUDA_SUCCESS;
}

CUresult launch_record(struct context *context, const struct launch *launch, struct op *op,
                       struct kernel_call **call)
{
    struct function *function = NULL;
    struct launch recorded = *launch;
    recorded.is_recorded = true;
    TRY(plan_launch(context, &recorded, op, &function));
    *call = must_allocate(sizeof **call);
    **call = (struct kernel_call){
        .references = 1,
        .needs = function->entry->needs,
        .launch = *launch,
        .params = {function->object.handle, launch->grid[0], launch->grid[1], launch->grid[2],
                   launch->block[0], launch->block[1], launch->block[2], launch->shared_bytes,
                   .kern = function->kernel ? function->kernel->object.handle : NULL,
                   .ctx = context->object.handle}};
    CUresult result = copy_arguments(launch, function->entry, *call);
    (*call)->launch.params = (*call)->params.kernelParams;
    (*call)->launch.extra = NULL;
    (*call)->needs.too_many_registers = shape_lacks_registers(launch, function->entry);
    if (result != CUDA_SUCCESS)
        kernel_call_drop(*call);
    return result;
}

void kernel_call_keep(struct kernel_call *call)
{
    if (call)
        call->references++;
}

void kernel_call_drop(struct kernel_call *call)
{
    if (!call || --call->references > 0)
        return;
    free(call->params.kernelParams);
    free(call->arguments);
    free(call);
}

static CUresult capture_kernel(const struct stream *stream, const struct launch *launch)
{
    struct step step = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    CUresult result = launch_record(stream->home, launch, &step.op, &step.call);
    if (result != CUDA_SUCCESS)
        return capture_spoil(stream->capture, result);
    capture_add(stream, step);
    kernel_call_drop(step.call);
    return CUDA_SUCCESS;
}

CUresult launch_kernel(struct stream *stream, struct launch launch)
{
    struct context *context = stream->home;
    struct function *function = NULL;
    struct op op;
    if (stream->capture)
        return capture_kernel(stream, &launch);
    TRY(plan_launch(context, &launch, &op, &function));
    TRY(footprint_fit_kernel(&context->base->footprint, function->entry->needs));
    return stream_submit(stream, CU_GRAPH_NODE_TYPE_KERNEL, op);
}

void launch_take_attribute(struct launch *launch, CUlaunchAttributeID which,
                           const CUlaunchAttributeValue *value)
{
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        launch->cooperative = value->cooperative;
    else if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(launch->cluster, &value->clusterDim, sizeof launch->cluster);
}

CUresult launch_with_config(const CUlaunchConfig *config, CUfunction function, void **params,
                            void **extra)
{
    if (!config || (config->numAttrs && !config->attrs))
        return CUDA_ERROR_INVALID_VALUE;
    struct launch launch = {.function = function,
                            .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                            .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                            .shared_bytes = config->sharedMemBytes,
                            .params = params,
                            .extra = extra};
    for (unsigned i = 0; i < config->numAttrs; i++)
        launch_take_attribute(&launch, config->attrs[i].id, &config->attrs[i].value);
    struct stream *stream = NULL;
    TRY(stream_find_for_work(config->hStream, &stream));
    return launch_kernel(stream, launch);
}

CUresult launch_on_devices(const CUDA_LAUNCH_PARAMS *list, unsigned count)
{
    if (!list || count == 0)
        return CUDA_ERROR_INVALID_VALUE;
    for (const CUDA_LAUNCH_PARAMS *p = list; p < list + count; p++) {
        struct stream *stream = NULL;
        TRY(stream_find_for_work(p->hStream, &stream));
        TRY(launch_kernel(stream,
                          (struct launch){.function = p->function,
                                          .grid = {p->gridDimX, p->gridDimY, p->gridDimZ},
                                          .block = {p->blockDimX, p->blockDimY, p->blockDimZ},
                                          .shared_bytes = p->sharedMemBytes,
                                          .params = p->kernelParams,
                                          .cooperative = true}));
    }
    return CUDA_SUCCESS;
}

CUresult launch_describe_parameter(CUfunction handle, size_t index, size_t *offset, size_t *bytes)
{
    struct function *function = NULL;
    TRY(function_find_kind(HANDLE_FUNCTION, handle, &function));
    if (index >= function->entry->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes)
        *bytes = function->entry->parameters[index].bytes;
    return ANSWER(offset, function->entry->parameters[index].offset);
}

CUresult launch_grid(struct stream *stream, CUfunction handle, int width, int height)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    void *extra[] = {as_pointer(EXTRA_BUFFER), function->parameters, NULL};
    struct launch launch = {.function = handle,
                            .grid = {(unsigned)width, (unsigned)height, 1},
                            .shared_bytes = function->shared_bytes,
                            .extra = extra};
    memcpy(launch.block, function->block, sizeof launch.block);
    return launch_kernel(stream, launch);
}

#include "cuda/graph/node.h"

#include "cuda/device.h"
#include "cuda/graph/capture.h"
#include "cuda/graph/placement.h"

#include <stdlib.h>
#include <string.h>

static CUgraphNode handle_of(struct graph *graph, size_t index)
{
    struct node **node = &graph->steps[index].node;
    if (!*node) {
        *node = object_new(HANDLE_NODE, sizeof **node, NULL, NULL);
        (*node)->graph = graph;
        (*node)->index = index;
    }
    return (*node)->object.handle;
}

CUresult node_find(CUgraphNode handle, struct node **node)
{
    *node = object_find(HANDLE_NODE, handle);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult find_parents(const struct addition *addition, const struct graph *graph,
                             size_t *parents)
{
    for (size_t i = 0; i < addition->parent_count; i++) {
        struct node *parent = NULL;
        TRY(node_find(addition->parents[i], &parent));
        if (parent->graph != graph)
            return CUDA_ERROR_INVALID_VALUE;
        parents[i] = parent->index;
    }
    return CUDA_SUCCESS;
}

/* `device` is that of an allocation. */
static CUresult append(struct graph *graph, struct step *step, CUdevice device)
{
    bool allocates = step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    bool frees = step->type == CU_GRAPH_NODE_TYPE_MEM_FREE;
    if ((allocates || frees) && graph->embedded)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (allocates)
        TRY(placement_allocate(graph, step, device));
    if (frees)
        TRY(placement_free(graph, step));
    graph_add(graph, *step);
    arena_drop(step->arena);
    return CUDA_SUCCESS;
}

static CUresult add(struct addition addition, struct step *step, CUdevice device)
{
    struct graph *graph = NULL;
    TRY(graph_find(addition.graph, &graph));
    if (!addition.node || (addition.parent_count && !addition.parents) ||
        addition.parent_count > graph->step_count)
        return CUDA_ERROR_INVALID_VALUE;
    step->added = true;
    step->parent_count = addition.parent_count;
    step->parents = must_allocate(addition.parent_count * sizeof *step->parents);
    CUresult result = find_parents(&addition, graph, step->parents);
    if (result == CUDA_SUCCESS)
        result = append(graph, step, device);
    if (result == CUDA_SUCCESS)
        *addition.node = handle_of(graph, graph->step_count - 1);
    free(step->parents);
    return result;
}

CUresult node_add_empty(struct addition addition)
{
    return add(addition, &(struct step){.type = NODE_EMPTY, .op.kind = OP_INSTANT}, 0);
}

CUresult node_plan_kernel(const void *params, size_t params_bytes, struct step *step)
{
    CUDA_KERNEL_NODE_PARAMS_v2 p = {0};
    struct context *context = NULL;
    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(&p, params, params_bytes);
    TRY(context_find_exact(p.func ? NULL : p.ctx, &context));
    struct launch launch = {.function = p.func ? p.func : (CUfunction)p.kern,
                            .grid = {p.gridDimX, p.gridDimY, p.gridDimZ},
                            .block = {p.blockDimX, p.blockDimY, p.blockDimZ},
                            .shared_bytes = p.sharedMemBytes,
                            .params = p.kernelParams,
                            .extra = p.extra};
    return launch_record(context, &launch, &step->op, &step->call);
}

CUresult node_add_kernel(struct addition addition, const void *params, size_t params_bytes)
{
    struct step step = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    TRY(node_plan_kernel(params, params_bytes, &step));
    CUresult result = add(addition, &step, 0);
    kernel_call_drop(step.call);
    return result;
}

CUresult node_set_kernel(CUgraphNode handle, const void *params, size_t params_bytes)
{
    struct node *node = NULL;
    struct step planned = {0};
    TRY(node_find(handle, &node));
    struct step *step = &node->graph->steps[node->index];
    if (step->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(node_plan_kernel(params, params_bytes, &planned));
    op_keep(&planned.op);
    op_drop(&step->op);
    kernel_call_drop(step->call);
    step->op = planned.op;
    step->call = planned.call;
    return CUDA_SUCCESS;
}

static CUresult check_kernel(const CUgraphNodeParams *params)
{
    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    return params->type == CU_GRAPH_NODE_TYPE_KERNEL ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult node_add_any(struct addition addition, const CUgraphNodeParams *params)
{
    TRY(check_kernel(params));
    return node_add_kernel(addition, KERNEL_PARAMS(&params->kernel));
}

CUresult node_set_any(CUgraphNode handle, const CUgraphNodeParams *params)
{
    TRY(check_kernel(params));
    return node_set_kernel(handle, KERNEL_PARAMS(&params->kernel));
}

CUresult node_find_child(CUgraph handle, struct graph **child)
{
    TRY(graph_find(handle, child));
    return (*child)->allocation_count || (*child)->free_count ? CUDA_ERROR_NOT_SUPPORTED
                                                              : CUDA_SUCCESS;
}

CUresult node_add_child(struct addition addition, CUgraph child)
{
    struct step step = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    TRY(node_find_child(child, &step.child));
    return add(addition, &step, 0);
}

CUresult node_add_allocation(struct addition addition, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    if (!params || params->bytesize == 0 ||
        params->poolProps.allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        params->poolProps.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        device_check(params->poolProps.location.id) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    struct step step = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .bytes = params->bytesize};
    TRY(add(addition, &step, params->poolProps.location.id));
    params->dptr = step.address;
    return CUDA_SUCCESS;
}

CUresult node_add_free(struct addition addition, CUdeviceptr address)
{
    return add(addition, &(struct step){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .address = address},
               0);
}

CUresult node_capture_allocation(const struct stream *stream, CUdevice device, size_t bytes,
                                 CUdeviceptr *address)
{
    struct step step = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .lane = stream->lane, .bytes = bytes};
    TRY(append(stream->capture->graph, &step, device));
    *address = step.address;
    return CUDA_SUCCESS;
}

CUresult node_capture_free(const struct stream *stream, CUdeviceptr address)
{
    struct step step = {
        .type = CU_GRAPH_NODE_TYPE_MEM_FREE, .lane = stream->lane, .address = address};
    return append(stream->capture->graph, &step, 0);
}

CUresult node_list(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    struct graph *graph = NULL;
    TRY(graph_find(handle, &graph));
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    size_t found = 0;
    for (size_t i = 0; i < graph->step_count && (!nodes || found < *count); i++) {
        if (graph->steps[i].kind != STEP_NODE)
            continue;
        if (nodes)
            nodes[found] = handle_of(graph, i);
        found++;
    }
    for (size_t i = found; nodes && i < *count; i++)
        nodes[i] = NULL;
    *count = found;
    return CUDA_SUCCESS;
}

CUresult node_type(CUgraphNode handle, CUgraphNodeType *type)
{
    struct node *node = NULL;
    TRY(node_find(handle, &node));
    return ANSWER(type, node->graph->steps[node->index].type);
}

static CUresult find_step(CUgraphNode handle, CUgraphNodeType type, const struct step **step)
{
    struct node *node = NULL;
    TRY(node_find(handle, &node));
    *step = &node->graph->steps[node->index];
    return (*step)->type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult node_kernel(CUgraphNode handle, void *params, size_t params_bytes)
{
    const struct step *step = NULL;
    TRY(find_step(handle, CU_GRAPH_NODE_TYPE_KERNEL, &step));
    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(params, &step->call->params, params_bytes);
    return CUDA_SUCCESS;
}

CUresult node_get_attribute(CUgraphNode handle, CUlaunchAttributeID which,
                            CUlaunchAttributeValue *value)
{
    const struct step *step = NULL;
    TRY(find_step(handle, CU_GRAPH_NODE_TYPE_KERNEL, &step));
    TRY(ANSWER(value, (CUlaunchAttributeValue){0}));
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value->cooperative = step->call->launch.cooperative;
    else if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(&value->clusterDim, step->call->launch.cluster, sizeof value->clusterDim);
    return CUDA_SUCCESS;
}

CUresult node_set_attribute(CUgraphNode handle, CUlaunchAttributeID which,
                            const CUlaunchAttributeValue *value)
{
    struct node *node = NULL;
    struct context *context = NULL;
    struct step planned = {0};
    TRY(node_find(handle, &node));
    struct step *step = &node->graph->steps[node->index];
    if (step->type != CU_GRAPH_NODE_TYPE_KERNEL || !value)
        return CUDA_ERROR_INVALID_VALUE;
    struct launch launch = step->call->launch;
    launch_take_attribute(&launch, which, value);
    TRY(context_find_exact(step->call->params.ctx, &context));
    TRY(launch_record(context, &launch, &planned.op, &planned.call));
    kernel_call_drop(step->call);
    step->call = planned.call;
    return CUDA_SUCCESS;
}

CUresult node_child(CUgraphNode handle, CUgraph *child)
{
    const struct step *step = NULL;
    TRY(find_step(handle, CU_GRAPH_NODE_TYPE_GRAPH, &step));
    return ANSWER(child, step->child->object.handle);
}

CUresult node_allocation(CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    const struct step *step = NULL;
    TRY(find_step(handle, CU_GRAPH_NODE_TYPE_MEM_ALLOC, &step));
    CUDA_MEM_ALLOC_NODE_PARAMS answer = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, arena_device(step->arena)}},
        .bytesize = step->bytes,
        .dptr = step->address};
    return ANSWER(params, answer);
}

CUresult node_freed_address(CUgraphNode handle, CUdeviceptr *address)
{
    const struct step *step = NULL;
    TRY(find_step(handle, CU_GRAPH_NODE_TYPE_MEM_FREE, &step));
    return ANSWER(address, step->address);
}

#include "cuda/graph/executable.h"

#include "cuda/code/occupancy.h"
#include "cuda/code/shape.h"
#include "cuda/graph/node.h"

#define NODE_BYTES 2458
#define UPDATE_TOPOLOGY_CHANGED ((CUgraphExecUpdateResult)2)
#define UPDATE_NODE_TYPE_CHANGED ((CUgraphExecUpdateResult)3)

enum {
    KNOWN_FLAGS = 15
};

/* Returns the number of nodes, children's included, and raises the needs to their kernels'. */
static uint64_t survey(const struct graph *graph, struct kernel_needs *needs)
{
    uint64_t nodes = 0;
    for (const struct step *step = graph->steps; step < graph->steps + graph->step_count; step++) {
        nodes += (step->kind == STEP_NODE) + (step->child ? survey(step->child, needs) : 0);
        if (step->call && step->call->needs.local_bytes > needs->local_bytes)
            needs->local_bytes = step->call->needs.local_bytes;
        needs->heap |= step->call && step->call->needs.heap;
        needs->too_many_registers |= step->call && step->call->needs.too_many_registers;
    }
    return nodes;
}

/* NULL once its context has died. */
static struct footprint *footprint_of(const struct executable *executable)
{
    struct context *context = object_peek(HANDLE_CONTEXT, executable->context);
    bool alive = context && context->active && context->id == executable->context_id;
    return alive ? &context->footprint : NULL;
}

static CUresult fit(struct footprint *footprint, struct kernel_needs needs)
{
    if (!footprint)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return needs.too_many_registers ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                                    : footprint_fit_stack(footprint, needs.local_bytes);
}

static void destroy_executable(void *object)
{
    struct executable *executable = object;
    struct footprint *footprint = footprint_of(executable);
    if (footprint)
        footprint_return(footprint, STORE_GRAPHS, executable->stored_bytes);
    object_delete(executable->graph);
}

CUresult executable_find(CUgraphExec handle, struct executable **executable)
{
    *executable = object_find(HANDLE_EXECUTABLE, handle);
    return *executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult executable_create(CUgraphExec *handle, CUgraph graph, unsigned long long flags)
{
    struct context *context = context_current();
    struct graph *source = NULL;
    struct kernel_needs needs = {0};
    TRY(graph_find(graph, &source));
    if (!handle || flags > KNOWN_FLAGS)
        return CUDA_ERROR_INVALID_VALUE;
    /* A graph that allocates or frees has one executable at a time. */
    if ((source->allocation_count || source->free_count) &&
        object_peek(HANDLE_EXECUTABLE, source->executable))
        return CUDA_ERROR_NOT_SUPPORTED;
    uint64_t bytes = survey(source, &needs) * NODE_BYTES;
    TRY(fit(&context->footprint, needs));
    TRY(footprint_take(&context->footprint, STORE_GRAPHS, bytes));
    struct executable *made = object_new(HANDLE_EXECUTABLE, sizeof *made, NULL, destroy_executable);
    made->graph = graph_embedded_copy(source);
    made->context = context->object.handle;
    made->context_id = context->id;
    made->stored_bytes = bytes;
    made->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    made->needs = needs;
    *handle = source->executable = made->object.handle;
    return CUDA_SUCCESS;
}

static CUresult create_and_upload(CUgraphExec *handle, CUgraph graph,
                                  const CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    struct stream *stream = NULL;
    bool uploads = params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    if (uploads)
        TRY(stream_find(params->hUploadStream, &stream));
    TRY(executable_create(handle, graph, params->flags));
    CUresult result = uploads ? executable_upload(stream, *handle) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS) {
        executable_destroy(*handle);
        *handle = NULL;
    }
    return result;
}

CUresult executable_create_with(CUgraphExec *handle, CUgraph graph,
                                CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = create_and_upload(handle, graph, params);
    params->hErrNode_out = NULL;
    params->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

CUresult executable_destroy(CUgraphExec handle)
{
    struct executable *executable = NULL;
    TRY(executable_find(handle, &executable));
    object_delete(executable);
    return CUDA_SUCCESS;
}

static CUgraphExecUpdateResult compare(const struct graph *old, const struct graph *new)
{
    if (old->step_count != new->step_count)
        return UPDATE_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < old->step_count; i++) {
        const struct step *a = &old->steps[i];
        const struct step *b = &new->steps[i];
        bool same = a->kind == b->kind && a->lane == b->lane && a->after == b->after &&
                    (a->added != b->added || a->parent_count == b->parent_count);
        if (!same)
            return UPDATE_TOPOLOGY_CHANGED;
        if (a->type != b->type)
            return UPDATE_NODE_TYPE_CHANGED;
        CUgraphExecUpdateResult inner =
            a->child ? compare(a->child, b->child) : CU_GRAPH_EXEC_UPDATE_SUCCESS;
        if (inner != CU_GRAPH_EXEC_UPDATE_SUCCESS)
            return inner;
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

/* The program goes on naming nodes by those of the graph that it instantiated. */
static void take_parameters(struct graph *graph, const struct graph *source)
{
    for (size_t i = 0; i < graph->step_count; i++) {
        if (graph->steps[i].child)
            take_parameters(graph->steps[i].child, source->steps[i].child);
        else
            graph_replace(graph, i, source->steps[i]);
    }
}

static void resurvey(struct executable *executable)
{
    executable->needs = (struct kernel_needs){0};
    survey(executable->graph, &executable->needs);
}

/* A kernel's attributes may have changed since its node was made. The driver looks only at a node
 * that differs. */
static CUresult check_kernels_again(const struct graph *old, const struct graph *new)
{
    for (size_t i = 0; i < new->step_count; i++) {
        const struct kernel_call *call = new->steps[i].call;
        const struct function *function =
            call ? object_peek(HANDLE_FUNCTION, call->params.func) : NULL;
        if (function && call->launch.shared_bytes != old->steps[i].call->launch.shared_bytes &&
            !occupancy_of(function, volume(call->launch.block), call->launch.shared_bytes))
            return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    }
    return CUDA_SUCCESS;
}

static CUresult update_part(struct executable *executable, struct graph *part,
                            const struct graph *source)
{
    struct kernel_needs needs = {0};
    survey(source, &needs);
    TRY(check_kernels_again(part, source));
    TRY(fit(footprint_of(executable), needs));
    take_parameters(part, source);
    resurvey(executable);
    return CUDA_SUCCESS;
}

CUresult executable_update(CUgraphExec handle, CUgraph graph, CUgraphNode *failed,
                           CUgraphExecUpdateResult *outcome)
{
    struct executable *executable = NULL;
    struct graph *source = NULL;
    if (failed)
        *failed = NULL;
    TRY(ANSWER(outcome, CU_GRAPH_EXEC_UPDATE_ERROR));
    TRY(executable_find(handle, &executable));
    TRY(graph_find(graph, &source));
    CUgraphExecUpdateResult difference = compare(executable->graph, source);
    if (difference == CU_GRAPH_EXEC_UPDATE_SUCCESS)
        TRY(update_part(executable, executable->graph, source));
    *outcome = difference;
    return difference ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

CUresult executable_update_with(CUgraphExec handle, CUgraph graph,
                                CUgraphExecUpdateResultInfo *info)
{
    if (!info)
        return CUDA_ERROR_INVALID_VALUE;
    info->errorFromNode = NULL;
    return executable_update(handle, graph, &info->errorNode, &info->result);
}

static struct graph *copy_within(struct graph *graph, CUgraph origin)
{
    struct graph *found = graph->origin == origin ? graph : NULL;
    for (size_t i = 0; i < graph->step_count && !found; i++)
        found = graph->steps[i].child ? copy_within(graph->steps[i].child, origin) : NULL;
    return found;
}

/* An executable's copy of a node. */
struct target {
    struct executable *executable;
    struct graph *graph;
    size_t index;
};

static CUresult find_target(CUgraphExec handle, CUgraphNode node, CUgraphNodeType type,
                            struct target *target)
{
    struct node *original = NULL;
    TRY(executable_find(handle, &target->executable));
    TRY(node_find(node, &original));
    target->graph = copy_within(target->executable->graph, original->graph->object.handle);
    target->index = original->index;
    bool found = target->graph && target->index < target->graph->step_count &&
                 target->graph->steps[target->index].type == type;
    return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult executable_set_kernel(CUgraphExec handle, CUgraphNode node, const void *params,
                               size_t params_bytes)
{
    struct target target;
    TRY(find_target(handle, node, CU_GRAPH_NODE_TYPE_KERNEL, &target));
    struct step step = target.graph->steps[target.index];
    TRY(node_plan_kernel(params, params_bytes, &step));
    CUresult result = fit(footprint_of(target.executable), step.call->needs);
    if (result == CUDA_SUCCESS)
        graph_replace(target.graph, target.index, step);
    kernel_call_drop(step.call);
    resurvey(target.executable);
    return result;
}

CUresult executable_set_child(CUgraphExec handle, CUgraphNode node, CUgraph child)
{
    struct target target;
    struct graph *source = NULL;
    TRY(find_target(handle, node, CU_GRAPH_NODE_TYPE_GRAPH, &target));
    TRY(node_find_child(child, &source));
    struct graph *part = target.graph->steps[target.index].child;
    if (compare(part, source) != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    return update_part(target.executable, part, source);
}

CUresult executable_set_node(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params)
{
    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    if (params->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return executable_set_kernel(handle, node, KERNEL_PARAMS(&params->kernel));
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return executable_set_child(handle, node, params->graph.graph);
    return CUDA_ERROR_NOT_SUPPORTED;
}

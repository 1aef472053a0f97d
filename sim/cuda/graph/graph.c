#include "cuda/graph/graph.h"

#include "cuda/graph/capture.h"

#include <stdlib.h>
#include <string.h>

static struct step kept(struct step step)
{
    size_t bytes = step.parent_count * sizeof *step.parents;
    step.parents = bytes ? memcpy(must_allocate(bytes), step.parents, bytes) : NULL;
    step.child = step.child ? graph_embedded_copy(step.child) : NULL;
    step.node = NULL;
    op_keep(&step.op);
    kernel_call_keep(step.call);
    arena_keep(step.arena);
    return step;
}

static void drop(const struct step *step)
{
    free(step->parents);
    if (step->child)
        object_delete(step->child);
    if (step->node)
        object_delete(step->node);
    op_drop(&step->op);
    kernel_call_drop(step->call);
    arena_drop(step->arena);
}

static void destroy_graph(void *object)
{
    struct graph *graph = object;
    for (size_t i = 0; i < graph->step_count; i++)
        drop(&graph->steps[i]);
    free(graph->steps);
}

struct graph *graph_new(void)
{
    struct graph *graph = object_new(HANDLE_GRAPH, sizeof *graph, NULL, destroy_graph);
    graph->lane_count = 1;
    return graph;
}

struct graph *graph_embedded_copy(const struct graph *graph)
{
    struct graph *copy = graph_new();
    copy->origin = graph->object.handle;
    copy->embedded = true;
    copy->lane_count = graph->lane_count;
    for (size_t i = 0; i < graph->step_count; i++)
        graph_add(copy, graph->steps[i]);
    return copy;
}

size_t graph_add(struct graph *graph, struct step step)
{
    step = kept(step);
    graph->steps = must_grow(graph->steps, graph->step_count, sizeof step);
    graph->steps[graph->step_count] = step;
    graph->allocation_count += step.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    graph->free_count += step.type == CU_GRAPH_NODE_TYPE_MEM_FREE;
    return graph->step_count++;
}

void graph_replace(struct graph *graph, size_t index, struct step step)
{
    step = kept(step);
    drop(&graph->steps[index]);
    graph->steps[index] = step;
}

bool *graph_steps_before(const struct graph *graph, size_t lane, const size_t *parents,
                         size_t parent_count)
{
    bool *lane_reached = must_allocate(graph->lane_count);
    bool *before = must_allocate(graph->step_count);
    if (lane != NO_LANE)
        lane_reached[lane] = true;
    for (size_t i = 0; i < parent_count; i++)
        before[parents[i]] = true;
    for (size_t i = graph->step_count; i-- > 0;) {
        const struct step *step = &graph->steps[i];
        if (!step->added)
            before[i] = lane_reached[step->lane] |= before[i];
        if (before[i] && step->kind == STEP_JOIN)
            before[step->after] = true;
        for (size_t j = 0; before[i] && j < step->parent_count; j++)
            before[step->parents[j]] = true;
    }
    free(lane_reached);
    return before;
}

bool graph_is_joined(const struct graph *graph)
{
    bool *before = graph_steps_before(graph, 0, NULL, 0);
    bool joined = true;
    for (size_t i = 0; i < graph->step_count; i++)
        joined &= before[i] || graph->steps[i].kind != STEP_NODE || graph->steps[i].added;
    free(before);
    return joined;
}

CUresult graph_find(CUgraph handle, struct graph **graph)
{
    *graph = object_find(HANDLE_GRAPH, handle);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult graph_create(CUgraph *handle, unsigned flags)
{
    return flags ? CUDA_ERROR_INVALID_VALUE : ANSWER(handle, graph_new()->object.handle);
}

CUresult graph_destroy(CUgraph handle)
{
    struct graph *graph = NULL;
    TRY(graph_find(handle, &graph));
    if (graph->embedded)
        return CUDA_ERROR_INVALID_VALUE;
    if (capture_is_building(graph))
        return CUDA_ERROR_ILLEGAL_STATE;
    object_delete(graph);
    return CUDA_SUCCESS;
}

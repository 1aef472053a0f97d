#include "cuda/graph.h"

#include "cuda/capture.h"
#include "cuda/event.h"
#include "engine/waiting.h"

#include <stdlib.h>

static void destroy_graph(void *object)
{
    struct graph *graph = object;
    for (size_t i = 0; i < graph->step_count; i++)
        op_drop(&graph->steps[i].op);
    free(graph->steps);
}

struct graph *graph_new(enum handle_kind kind)
{
    struct graph *graph = object_new(kind, sizeof *graph, NULL, destroy_graph);
    graph->lane_count = 1;
    return graph;
}

size_t graph_add(struct graph *graph, struct step step)
{
    op_keep(&step.op);
    graph->steps = must_grow(graph->steps, graph->step_count, sizeof step);
    graph->steps[graph->step_count] = step;
    return graph->step_count++;
}

bool graph_is_joined(const struct graph *graph)
{
    bool *lane_reached = must_allocate(graph->lane_count);
    bool *step_awaited = must_allocate(graph->step_count);
    bool joined = true;
    lane_reached[0] = true;
    for (size_t i = graph->step_count; i-- > 0;) {
        const struct step *step = &graph->steps[i];
        lane_reached[step->lane] |= step_awaited[i];
        if (!lane_reached[step->lane])
            joined &= !step->is_node;
        else if (step->kind == STEP_JOIN)
            step_awaited[step->after] = true;
    }
    free(lane_reached);
    free(step_awaited);
    return joined;
}

static CUresult find_graph(enum handle_kind kind, const void *handle, struct graph **graph)
{
    *graph = object_find(kind, handle);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult graph_create(CUgraph *handle, unsigned flags)
{
    return flags ? CUDA_ERROR_INVALID_VALUE
                 : ANSWER(handle, graph_new(HANDLE_GRAPH)->object.handle);
}

CUresult graph_destroy(enum handle_kind kind, const void *handle)
{
    struct graph *graph = NULL;
    TRY(find_graph(kind, handle, &graph));
    if (capture_is_building(graph))
        return CUDA_ERROR_ILLEGAL_STATE;
    object_delete(graph);
    return CUDA_SUCCESS;
}

CUresult graph_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    struct graph *graph = NULL;
    TRY(find_graph(HANDLE_GRAPH, handle, &graph));
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    size_t found = 0;
    for (size_t i = 0; i < graph->step_count; i++)
        found += graph->steps[i].is_node;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < found ? as_pointer(((uintptr_t)handle << 20) + i) : NULL;
    if (!nodes || found < *count)
        *count = found;
    return CUDA_SUCCESS;
}

CUresult graph_instantiate(CUgraphExec *executable, CUgraph handle)
{
    struct graph *graph = NULL;
    TRY(find_graph(HANDLE_GRAPH, handle, &graph));
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    struct graph *copy = graph_new(HANDLE_EXECUTABLE);
    copy->lane_count = graph->lane_count;
    for (size_t i = 0; i < graph->step_count; i++)
        graph_add(copy, graph->steps[i]);
    *executable = copy->object.handle;
    return CUDA_SUCCESS;
}

CUresult graph_instantiate_with(CUgraphExec *executable, CUgraph handle,
                                CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = graph_instantiate(executable, handle);
    params->hErrNode_out = NULL;
    params->result_out = result != CUDA_SUCCESS;
    return result;
}

CUresult graph_upload(CUgraphExec handle)
{
    struct graph *graph = NULL;
    return find_graph(HANDLE_EXECUTABLE, handle, &graph);
}

static void push_step(const struct step *step, struct queue *lane, struct mark **fork,
                      struct mark *after)
{
    switch (step->kind) {
    case STEP_OP:
        engine_push(lane, &step->op);
        break;
    case STEP_FORK:
        *fork = queue_mark(lane);
        break;
    case STEP_JOIN:
        engine_push(lane, &(struct op){.kind = OP_INSTANT, .awaited = after});
        break;
    case STEP_RECORD:
        event_push_record(lane, step->event);
        break;
    case STEP_AWAIT:
        event_push_wait(lane, step->event);
        break;
    }
}

CUresult graph_launch(struct stream *stream, CUgraphExec handle)
{
    struct graph *graph = NULL;
    TRY(find_graph(HANDLE_EXECUTABLE, handle, &graph));
    if (stream->capture)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    struct queue **lanes = must_allocate(graph->lane_count * sizeof(struct queue *));
    struct mark **forks = must_allocate(graph->step_count * sizeof(struct mark *));
    lanes[0] = stream->queue;
    for (size_t i = 1; i < graph->lane_count; i++)
        lanes[i] = queue_new(stream->queue->card);

    stream_prepare(stream);
    for (size_t i = 0; i < graph->step_count; i++) {
        const struct step *step = &graph->steps[i];
        push_step(step, lanes[step->lane], &forks[i], forks[step->after]);
    }
    engine_push(stream->queue, &(struct op){.kind = OP_INSTANT, .takes_entry = true});

    for (size_t i = 0; i < graph->step_count; i++)
        mark_drop(forks[i]);
    for (size_t i = 1; i < graph->lane_count; i++)
        queue_abandon(lanes[i]);
    free(forks);
    free(lanes);
    publish_and_wake();
    return CUDA_SUCCESS;
}

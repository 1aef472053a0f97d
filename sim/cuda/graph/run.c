/* Uploading and launching an executable graph. */
#include "cuda/event.h"
#include "cuda/graph/capture.h"
#include "cuda/graph/executable.h"
#include "engine/waiting.h"

#include <stdlib.h>

static void push_graph(const struct graph *graph, struct queue *queue, struct order *order);

static void push_node(const struct step *step, struct queue *lane, struct order *order)
{
    if (step->child)
        push_graph(step->child, lane, order);
    else if (step->type == NODE_EVENT_RECORD)
        event_push_record(lane, order, step->event);
    else if (step->type == NODE_EVENT_WAIT)
        event_push_wait(lane, order, step->event);
    else if (!step->arena)
        engine_push(lane, &step->op);
}

static void push_graph(const struct graph *graph, struct queue *queue, struct order *order)
{
    struct queue **lanes = must_allocate(graph->lane_count * sizeof(struct queue *));
    struct mark **forks = must_allocate(graph->step_count * sizeof(struct mark *));
    lanes[0] = queue;
    for (size_t i = 1; i < graph->lane_count; i++)
        lanes[i] = queue_new(queue->card);

    for (size_t i = 0; i < graph->step_count; i++) {
        const struct step *step = &graph->steps[i];
        struct queue *lane = lanes[step->lane];
        if (step->kind == STEP_FORK)
            forks[i] = queue_mark(lane);
        else if (step->kind == STEP_JOIN)
            engine_push(lane, &(struct op){.kind = OP_INSTANT, .awaited = forks[step->after]});
        else
            push_node(step, lane, order);
    }

    for (size_t i = 0; i < graph->step_count; i++)
        mark_drop(forks[i]);
    for (size_t i = 1; i < graph->lane_count; i++)
        queue_abandon(lanes[i]);
    free(forks);
    free(lanes);
}

static bool allocates(const struct step *step)
{
    return step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
}

static bool frees_foreign(const struct step *step)
{
    return step->type == CU_GRAPH_NODE_TYPE_MEM_FREE && !step->frees_own;
}

static CUresult map_arenas(const struct graph *graph, const struct stream *stream)
{
    const struct arena *last = NULL;
    for (size_t i = 0; graph->allocation_count && i < graph->step_count; i++) {
        const struct step *step = &graph->steps[i];
        if (allocates(step) && step->arena != last) {
            TRY(arena_map(step->arena, stream));
            last = step->arena;
        }
    }
    return CUDA_SUCCESS;
}

/* What an earlier launch allocated must have been freed, and what this one frees must exist. */
static CUresult check_lifetimes(const struct executable *executable)
{
    const struct graph *graph = executable->graph;
    for (const struct step *step = graph->steps; step < graph->steps + graph->step_count; step++) {
        bool live = step->arena && arena_is_live(step->arena, step->address);
        if (allocates(step) ? live && !executable->frees_on_launch : frees_foreign(step) && !live)
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

static void apply_lifetimes(const struct graph *graph, struct stream *stream)
{
    const struct arena *last = NULL;
    for (const struct step *step = graph->steps; step < graph->steps + graph->step_count; step++) {
        if (frees_foreign(step))
            arena_free(step->address, stream);
        if (!allocates(step))
            continue;
        if (step->arena != last)
            arena_occupy(step->arena, stream);
        last = step->arena;
        if (!step->freed_at && !arena_is_live(step->arena, step->address))
            arena_allocate(step->arena, step->address, step->bytes);
    }
}

static CUresult find_for_stream(const struct stream *stream, CUgraphExec handle,
                                struct executable **executable)
{
    TRY(executable_find(handle, executable));
    return stream->capture ? capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                           : CUDA_SUCCESS;
}

CUresult executable_upload(const struct stream *stream, CUgraphExec handle)
{
    struct executable *executable = NULL;
    TRY(find_for_stream(stream, handle, &executable));
    return map_arenas(executable->graph, stream);
}

CUresult executable_launch(struct stream *stream, CUgraphExec handle)
{
    struct executable *executable = NULL;
    TRY(find_for_stream(stream, handle, &executable));
    const struct graph *graph = executable->graph;
    bool has_memory = graph->allocation_count || graph->free_count;
    if (has_memory)
        TRY(check_lifetimes(executable));
    TRY(footprint_fit_kernel(&stream->object.owner->footprint, executable->needs));
    TRY(map_arenas(graph, stream));

    stream_prepare(stream);
    push_graph(graph, stream->queue, &stream->order);
    engine_push(stream->queue, &(struct op){.kind = OP_INSTANT, .takes_entry = true});
    publish_and_wake();
    if (has_memory)
        apply_lifetimes(graph, stream);
    return CUDA_SUCCESS;
}

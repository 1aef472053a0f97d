/* A graph is the list of calls that were captured, each in the lane of the stream that took it. */
#ifndef TRANCHE_SIM_CUDA_GRAPH_H
#define TRANCHE_SIM_CUDA_GRAPH_H

#include "cuda/stream.h"

enum step_kind {
    STEP_OP,
    STEP_FORK,   /* a point that other lanes may wait for */
    STEP_JOIN,   /* waits for the fork at `after` */
    STEP_RECORD, /* records `event` at each launch */
    STEP_AWAIT   /* waits for `event` at each launch */
};

struct step {
    enum step_kind kind;
    bool is_node;
    size_t lane; /* 0 is the stream that began the capture */
    size_t after;
    CUevent event;
    struct op op;
};

struct graph {
    struct object object;
    struct step *steps;
    size_t step_count, lane_count;
};

struct graph *graph_new(enum handle_kind kind);
size_t graph_add(struct graph *graph, struct step step);

/* Whether the end of lane 0 comes after every node. */
bool graph_is_joined(const struct graph *graph);

CUresult graph_create(CUgraph *handle, unsigned flags);
CUresult graph_destroy(enum handle_kind kind, const void *handle);
CUresult graph_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count);
CUresult graph_instantiate(CUgraphExec *executable, CUgraph handle);
CUresult graph_instantiate_with(CUgraphExec *executable, CUgraph handle,
                                CUDA_GRAPH_INSTANTIATE_PARAMS *params);
CUresult graph_upload(CUgraphExec handle);
CUresult graph_launch(struct stream *stream, CUgraphExec handle);

#endif

/* A graph is a list of steps. A captured step lies in the lane of the stream that took it. Nodes
 * that the program adds run one after another, in lane 0. */
#ifndef TRANCHE_SIM_CUDA_GRAPH_GRAPH_H
#define TRANCHE_SIM_CUDA_GRAPH_GRAPH_H

#include "cuda/launch.h"
#include "cuda/memory/arena.h"

#define NO_LANE SIZE_MAX

enum step_kind {
    STEP_NODE,
    STEP_FORK, /* a point that other lanes may wait for */
    STEP_JOIN  /* waits for the fork at `after` */
};

struct step {
    enum step_kind kind;
    CUgraphNodeType type;
    size_t lane; /* 0 is the stream that began the capture */
    size_t after;
    struct node *node; /* once the program has asked for it */

    bool added;      /* by the program, and so after only these steps */
    size_t *parents; /* which the step owns */
    size_t parent_count;

    struct op op;
    struct kernel_call *call; /* of a kernel node */
    CUevent event;            /* that it records or waits for at each launch */
    struct graph *child;      /* which the step owns */
    struct arena *arena;      /* of an allocation or a free */
    uint64_t address, bytes;
    size_t freed_at; /* the step that frees this allocation, or 0 */
    bool frees_own;  /* this free is of one of the graph's own allocations */
};

struct graph {
    struct object object;
    CUgraph origin;         /* of a copy */
    CUgraphExec executable; /* the last made of it */
    bool embedded;          /* in a step or an executable, so not the program's to destroy */
    struct step *steps;
    size_t step_count, lane_count;
    size_t allocation_count, free_count;
};

struct graph *graph_new(void);
struct graph *graph_embedded_copy(const struct graph *graph);

/* The graph takes its own references to what the step points at, and its own copy of a child. */
size_t graph_add(struct graph *graph, struct step step);
void graph_replace(struct graph *graph, size_t index, struct step step);

/* For each step, whether it comes before the end of the lane or is, or comes before, one of the
 * parents. The caller frees the list. */
bool *graph_steps_before(const struct graph *graph, size_t lane, const size_t *parents,
                         size_t parent_count);

/* Whether the end of lane 0 comes after every captured node. */
bool graph_is_joined(const struct graph *graph);

CUresult graph_find(CUgraph handle, struct graph **graph);
CUresult graph_create(CUgraph *handle, unsigned flags);
CUresult graph_destroy(CUgraph handle);

#endif

/* The addresses of a graph's allocations. Each function completes a step that is about to be added,
 * and leaves in it a reference to its arena. */
#ifndef TRANCHE_SIM_CUDA_GRAPH_PLACEMENT_H
#define TRANCHE_SIM_CUDA_GRAPH_PLACEMENT_H

#include "cuda/graph/graph.h"

/* Takes the addresses of an allocation whose free comes before the step, if one is large enough. */
CUresult placement_allocate(const struct graph *graph, struct step *step, CUdevice device);

/* The allocation may be another graph's. */
CUresult placement_free(struct graph *graph, struct step *step);

#endif

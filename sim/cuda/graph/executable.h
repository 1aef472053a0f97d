/* Instantiated graphs: making and changing them, and running them. */
#ifndef TRANCHE_SIM_CUDA_GRAPH_EXECUTABLE_H
#define TRANCHE_SIM_CUDA_GRAPH_EXECUTABLE_H

#include "cuda/graph/graph.h"

struct executable {
    struct object object;
    struct graph *graph;
    CUcontext context;
    unsigned long long context_id; /* a primary context keeps its handle through a reset */
    uint64_t stored_bytes;
    bool frees_on_launch;
    struct kernel_needs needs; /* the most of any of its kernels */
};

CUresult executable_find(CUgraphExec handle, struct executable **executable);

CUresult executable_create(CUgraphExec *handle, CUgraph graph, unsigned long long flags);
CUresult executable_create_with(CUgraphExec *handle, CUgraph graph,
                                CUDA_GRAPH_INSTANTIATE_PARAMS *params);
CUresult executable_destroy(CUgraphExec handle);

CUresult executable_update(CUgraphExec handle, CUgraph graph, CUgraphNode *failed,
                           CUgraphExecUpdateResult *outcome);
CUresult executable_update_with(CUgraphExec handle, CUgraph graph,
                                CUgraphExecUpdateResultInfo *info);
CUresult executable_set_kernel(CUgraphExec handle, CUgraphNode node, const void *params,
                               size_t params_bytes);
CUresult executable_set_child(CUgraphExec handle, CUgraphNode node, CUgraph child);
CUresult executable_set_node(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params);

CUresult executable_upload(const struct stream *stream, CUgraphExec handle);
CUresult executable_launch(struct stream *stream, CUgraphExec handle);

#endif

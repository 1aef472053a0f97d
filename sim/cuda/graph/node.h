/* Adding nodes to a graph, and asking about them. */
#ifndef TRANCHE_SIM_CUDA_GRAPH_NODE_H
#define TRANCHE_SIM_CUDA_GRAPH_NODE_H

#include "cuda/graph/graph.h"

struct node {
    struct object object;
    struct graph *graph;
    size_t index;
};

/* The arguments that every cuGraphAdd…Node begins with. */
struct addition {
    CUgraphNode *node;
    CUgraph graph;
    const CUgraphNode *parents;
    size_t parent_count;
};

/* The first version of a kernel node's parameters is the start of the second. */
#define KERNEL_PARAMS(params) (params), sizeof *(params)

CUresult node_find(CUgraphNode handle, struct node **node);

/* Sets the step's operation and call. The caller drops the call. */
CUresult node_plan_kernel(const void *params, size_t params_bytes, struct step *step);

/* A graph that may be a child. */
CUresult node_find_child(CUgraph handle, struct graph **child);

CUresult node_add_empty(struct addition addition);
CUresult node_add_kernel(struct addition addition, const void *params, size_t params_bytes);
CUresult node_add_child(struct addition addition, CUgraph child);
CUresult node_add_allocation(struct addition addition, CUDA_MEM_ALLOC_NODE_PARAMS *params);
CUresult node_add_free(struct addition addition, CUdeviceptr address);

CUresult node_set_kernel(CUgraphNode handle, const void *params, size_t params_bytes);

/* Of a kernel node. Only its cluster and whether it is cooperative are kept. */
CUresult node_get_attribute(CUgraphNode handle, CUlaunchAttributeID which,
                            CUlaunchAttributeValue *value);
CUresult node_set_attribute(CUgraphNode handle, CUlaunchAttributeID which,
                            const CUlaunchAttributeValue *value);

/* The general forms, for kernel nodes only. */
CUresult node_add_any(struct addition addition, const CUgraphNodeParams *params);
CUresult node_set_any(CUgraphNode handle, const CUgraphNodeParams *params);

CUresult node_capture_allocation(const struct stream *stream, CUdevice device, size_t bytes,
                                 CUdeviceptr *address);
CUresult node_capture_free(const struct stream *stream, CUdeviceptr address);

CUresult node_list(CUgraph handle, CUgraphNode *nodes, size_t *count);
CUresult node_type(CUgraphNode handle, CUgraphNodeType *type);
CUresult node_kernel(CUgraphNode handle, void *params, size_t params_bytes);
CUresult node_child(CUgraphNode handle, CUgraph *child);
CUresult node_allocation(CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS *params);
CUresult node_freed_address(CUgraphNode handle, CUdeviceptr *address);

#endif

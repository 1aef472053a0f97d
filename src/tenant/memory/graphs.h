/* The calls that make, change and run executable graphs. A graph's stack is taken when it is made
 * or changed, and its allocations when it is uploaded or launched. */
#ifndef TRANCHE_TENANT_MEMORY_GRAPHS_H
#define TRANCHE_TENANT_MEMORY_GRAPHS_H

#include "driver/driver.h"

CUresult graphs_instantiate(cuGraphInstantiate_v2_fn real, CUgraphExec *exec, CUgraph graph,
                            CUgraphNode *failed, char *log, size_t log_bytes);
CUresult graphs_instantiate_with_flags(cuGraphInstantiateWithFlags_fn real, CUgraphExec *exec,
                                       CUgraph graph, unsigned long long flags);
CUresult graphs_instantiate_with_params(cuGraphInstantiateWithParams_fn real, CUstream stream0,
                                        CUgraphExec *exec, CUgraph graph,
                                        CUDA_GRAPH_INSTANTIATE_PARAMS *params);

CUresult graphs_update_v1(cuGraphExecUpdate_fn real, CUgraphExec exec, CUgraph graph,
                          CUgraphNode *failed, CUgraphExecUpdateResult *outcome);
CUresult graphs_update_v2(cuGraphExecUpdate_v2_fn real, CUgraphExec exec, CUgraph graph,
                          CUgraphExecUpdateResultInfo *outcome);
CUresult graphs_set_kernel_v1(cuGraphExecKernelNodeSetParams_fn real, CUgraphExec exec,
                              CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params);
CUresult graphs_set_kernel_v2(cuGraphExecKernelNodeSetParams_v2_fn real, CUgraphExec exec,
                              CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params);
CUresult graphs_set_child(cuGraphExecChildGraphNodeSetParams_fn real, CUgraphExec exec,
                          CUgraphNode node, CUgraph child);
CUresult graphs_set_node(cuGraphExecNodeSetParams_fn real, CUgraphExec exec, CUgraphNode node,
                         CUgraphNodeParams *params);

CUresult graphs_upload(cuGraphUpload_fn real, CUstream stream0, CUgraphExec exec, CUstream stream);
CUresult graphs_launch(cuGraphLaunch_fn real, CUstream stream0, CUgraphExec exec, CUstream stream);
CUresult graphs_destroy(cuGraphExecDestroy_fn real, CUgraphExec exec);

/* The caller holds session.lock. */
void graphs_end_context(CUcontext context);

#endif

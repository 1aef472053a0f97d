/* Failed launches that explain themselves. Nothing here runs until a call has failed.
 *
 * Each function takes that call's result and returns it, and leaves errno, the thread's context and
 * any capture as they were. The caller holds no lock. CUDA_ERROR_OUT_OF_MEMORY is put down to the
 * quota if this thread has a refusal on record: see room_forget_refusal. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_DIAGNOSIS_H
#define TRANCHE_TENANT_DIAGNOSIS_DIAGNOSIS_H

#include "base/inline.h"
#include "driver/driver.h"
#include "tenant/attempt.h"

/* A launch is counted whatever its cause. */
RARE CUresult diagnose_launch(struct attempt attempt, CUresult result);
RARE CUresult diagnose_launches(const CUDA_LAUNCH_PARAMS *list, unsigned count, CUresult result);
RARE CUresult diagnose_graph_launch(CUresult result);

/* Calls that build or change a graph also fail for reasons that concern no kernel, some as a matter
 * of routine. So these speak only of a cause that they find. */
RARE CUresult diagnose_node(struct attempt attempt, CUresult result);
RARE CUresult diagnose_graph(CUgraph graph, CUresult result);
RARE CUresult diagnose_node_attribute(CUgraphNode node, CUlaunchAttributeID which,
                                      const CUlaunchAttributeValue *value, CUresult result);

#endif

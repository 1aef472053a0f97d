#include "tenant/nodes.h"

#include "driver/driver.h"

#include <stdlib.h>

enum {
    MOST_NESTING = 64
};

struct attempt nodes_attempt(CUgraphNode node)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = {0};
    CUDA_KERNEL_NODE_PARAMS_v1 old = {0};
    struct attempt attempt = {.kind = ATTEMPT_EMPTY};
    if (driver.cuGraphKernelNodeGetParams_v2) {
        if (driver.cuGraphKernelNodeGetParams_v2(node, &params) == CUDA_SUCCESS)
            attempt = attempt_node_v2(&params);
        attempt.context = params.ctx;
    } else if (driver.cuGraphKernelNodeGetParams(node, &old) == CUDA_SUCCESS) {
        attempt = attempt_node_v1(&old);
    }
    static const CUlaunchAttributeID asked[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    for (size_t i = 0; attempt.function && i < COUNT_OF(asked); i++) {
        CUlaunchAttributeValue value = {0};
        if (driver.cuGraphKernelNodeGetAttribute(node, asked[i], &value) == CUDA_SUCCESS)
            attempt_apply(&attempt, asked[i], &value);
    }
    return attempt;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static bool search(CUgraph graph, bool (*test)(const struct attempt *, void *), void *data,
                   int depth)
{
    size_t count = 0;
    if (depth > MOST_NESTING || driver.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS)
        return false;
    CUgraphNode *nodes = count ? calloc(count, sizeof(CUgraphNode)) : NULL;
    if (!nodes || driver.cuGraphGetNodes(graph, nodes, &count) != CUDA_SUCCESS)
        count = 0;
    bool found = false;
    for (size_t i = 0; i < count && !found; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_MEMCPY;
        CUgraph child = NULL;
        driver.cuGraphNodeGetType(nodes[i], &type);
        if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
            struct attempt attempt = nodes_attempt(nodes[i]);
            found = test(&attempt, data);
        } else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                   driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child) == CUDA_SUCCESS) {
            found = search(child, test, data, depth + 1);
        }
    }
    free(nodes);
    return found;
}

bool nodes_search(CUgraph graph, bool (*test)(const struct attempt *attempt, void *data),
                  void *data)
{
    return graph && search(graph, test, data, 0);
}

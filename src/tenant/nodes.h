/* The launches that a graph's kernel nodes stand for. */
#ifndef TRANCHE_TENANT_NODES_H
#define TRANCHE_TENANT_NODES_H

#include "tenant/attempt.h"

/* Empty for a node of another kind. */
struct attempt nodes_attempt(CUgraphNode node);

/* Tests each kernel, those of child graphs too, until one passes; and says whether one did. */
bool nodes_search(CUgraph graph, bool (*test)(const struct attempt *attempt, void *data),
                  void *data);

#endif

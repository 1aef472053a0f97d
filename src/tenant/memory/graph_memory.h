/* The memory that a device keeps for graphs' allocations. It is taken when a graph is uploaded or
 * launched, shared between graphs that do not overlap, and charged as the driver reports it. */
#ifndef TRANCHE_TENANT_MEMORY_GRAPH_MEMORY_H
#define TRANCHE_TENANT_MEMORY_GRAPH_MEMORY_H

#include "tenant/memory/pending.h"
#include "tenant/memory/plan.h"
#include "tenant/memory/stock.h"

struct graph_run {
    struct plan *plan;
    struct stream_id id;
    struct draw draws[PLAN_MOST_DEVICES];
    uint64_t trims_ended; /* before it began */
};

/* Around an upload or launch. The caller holds no lock. */
CUresult graph_memory_begin(struct graph_run *run);
void graph_memory_end(const struct graph_run *run, bool launched);

void graph_memory_trim_before(void);
void graph_memory_trim_after(CUresult result);

/* These need session.lock. */
void graph_memory_refresh(void);

/* Notes that the stream may be using graph memory that no live allocation holds. */
void graph_memory_note_user(const struct device *device, uint64_t key);

#endif

#include "tenant/costs.h"

#include "tenant/device.h"
#include "tenant/work.h"

_Alignas(64) struct cost_entry cost_entries[COSTS_SETS][COSTS_WAYS];
_Alignas(64) struct cost_entry cost_spills[COSTS_SPILL_SETS][COSTS_WAYS];

/* An empty entry, or else the one that least is known about. */
static struct cost_entry *victim_for(uint64_t hash)
{
    struct cost_entry *places[2 * COSTS_WAYS];
    for (int way = 0; way < COSTS_WAYS; way++) {
        places[way] = &cost_entries[hash % COSTS_SETS][way];
        places[COSTS_WAYS + way] = &costs_spill_set(hash)[way];
    }
    struct cost_entry *victim = places[0];
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (atomic_load(&places[i]->tag) == 0)
            return places[i];
        if (places[i]->samples < victim->samples)
            victim = places[i];
    }
    /* Kernels that are no longer launched fade, and make room in the end. */
    for (size_t i = 0; i < COUNT_OF(places); i++)
        places[i]->samples -= places[i]->samples > 1;
    return victim;
}

void costs_learn(uint64_t hash, int64_t measured_ns)
{
    struct cost_entry *entry = costs_find(hash);
    struct cost cost = {0};
    if (entry)
        cost = (struct cost){atomic_load(&entry->mean_ns), entry->variance, entry->samples};
    else
        entry = victim_for(hash);

    cost = cost_learn(cost, measured_ns);
    entry->samples = cost.samples;
    entry->variance = cost.variance;
    atomic_store_explicit(&entry->mean_ns, cost.mean_ns, memory_order_relaxed);
    atomic_store_explicit(&entry->chance, (uint16_t)cost_chance(cost), memory_order_relaxed);
    atomic_store_explicit(&entry->tag, costs_tag(hash), memory_order_release);
}

void costs_forget_graph(CUgraphExec graph)
{
    for (CUdevice ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        struct cost_entry *entry =
            device_peek(ordinal) ? costs_find(costs_hash(work_graph(graph, NULL).key, ordinal))
                                 : NULL;
        if (entry)
            atomic_store(&entry->tag, 0);
    }
}

#include "tenant/costs.h"

#include "tenant/device.h"
#include "tenant/work.h"

struct cost_set cost_sets[COSTS_SETS];
struct cost_set cost_spills[COSTS_SETS];

enum {
    ALL_WAYS = 2 * COSTS_WAYS
};

struct way {
    struct cost_entry *entry;
    uint8_t *samples;
};

static struct way way_at(uint64_t hash, int number)
{
    struct cost_set *set =
        number < COSTS_WAYS ? &cost_sets[hash % COSTS_SETS] : costs_spill_set(hash);
    return (struct way){&set->ways[number % COSTS_WAYS], &set->samples[number % COSTS_WAYS]};
}

/* Its entry is NULL if no way has that tag. */
static struct way way_tagged(uint64_t hash, uint32_t tag)
{
    for (int number = 0; number < ALL_WAYS; number++) {
        if (atomic_load(&way_at(hash, number).entry->tag) == tag)
            return way_at(hash, number);
    }
    return (struct way){0};
}

/* An empty way, or else the one that least is known about. */
static struct way victim_for(uint64_t hash)
{
    struct way victim = way_tagged(hash, 0);
    if (victim.entry)
        return victim;
    victim = way_at(hash, 0);
    for (int number = 1; number < ALL_WAYS; number++) {
        if (*way_at(hash, number).samples < *victim.samples)
            victim = way_at(hash, number);
    }
    /* Kernels that are no longer launched fade, and make room in the end. */
    for (int number = 0; number < ALL_WAYS; number++) {
        uint8_t *samples = way_at(hash, number).samples;
        *samples -= *samples > 1;
    }
    return victim;
}

void costs_learn(uint64_t hash, int64_t measured_ns, enum cost_stakes stakes)
{
    struct way way = way_tagged(hash, costs_tag(hash));
    struct cost cost = {0};
    if (way.entry)
        cost = (struct cost){way.entry->mean_ns, way.entry->variance, *way.samples};
    else
        way = victim_for(hash);

    cost = cost_learn(cost, measured_ns);
    struct cost_entry *entry = way.entry;
    *way.samples = cost.samples;
    entry->variance = cost.variance;
    atomic_store_explicit(&entry->mean_ns, cost.mean_ns, memory_order_relaxed);
    atomic_store_explicit(&entry->chance, (uint16_t)cost_chance(cost, stakes),
                          memory_order_relaxed);
    atomic_store_explicit(&entry->tag, costs_tag(hash), memory_order_release);
}

void costs_note_order(uint64_t hash, uint64_t next_hash)
{
    struct cost_entry *entry = costs_find(hash);
    if (entry)
        atomic_store_explicit(&entry->next_set, next_hash % COSTS_SETS, memory_order_relaxed);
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

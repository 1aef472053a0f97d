/* The predicted cost of each kind of launch: a cache of fixed size. Any thread reads it without a
 * lock. A reader that races with a write may mix two entries, which costs one poor prediction. */
#ifndef TRANCHE_TENANT_COSTS_H
#define TRANCHE_TENANT_COSTS_H

#include "base/hash.h"
#include "base/inline.h"
#include "driver/cuda_types.h"
#include "policy/cost.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    COSTS_SETS = 1 << 14,
    COSTS_SPILL_SETS = 1 << 15,
    COSTS_WAYS = 4 /* one cache line */
};

struct cost_entry {
    _Atomic uint32_t tag; /* 0 when empty */
    _Atomic float mean_ns;
    _Atomic uint16_t chance;
    uint16_t samples; /* this and `variance` are under meter_lock */
    float variance;
};

extern struct cost_entry cost_entries[COSTS_SETS][COSTS_WAYS];
/* For what a full set has no room for. Most programs never write it, and so pay no memory. */
extern struct cost_entry cost_spills[COSTS_SPILL_SETS][COSTS_WAYS];

struct prediction {
    int64_t cost_ns;
    int32_t chance;
    bool measured;
};

/* Where a kind of work on one device is filed. */
static inline uint64_t costs_hash(uint64_t work_key, CUdevice ordinal)
{
    return hash_u64(work_key ^ ((uint64_t)ordinal << 57));
}

static inline uint32_t costs_tag(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1;
}

static inline struct cost_entry *costs_spill_set(uint64_t hash)
{
    return cost_spills[hash / COSTS_SETS % COSTS_SPILL_SETS];
}

static inline struct cost_entry *costs_find_in(struct cost_entry *set, uint64_t hash)
{
    for (int way = 0; way < COSTS_WAYS; way++) {
        if (USUALLY(atomic_load_explicit(&set[way].tag, memory_order_acquire) == costs_tag(hash)))
            return &set[way];
    }
    return NULL;
}

static inline struct cost_entry *costs_find(uint64_t hash)
{
    struct cost_entry *entry = costs_find_in(cost_entries[hash % COSTS_SETS], hash);
    return entry ? entry : costs_find_in(costs_spill_set(hash), hash);
}

static inline struct prediction costs_predict(uint64_t hash)
{
    const struct cost_entry *entry = costs_find(hash);
    if (!entry)
        return (struct prediction){.chance = CHANCE_ALWAYS};
    return (struct prediction){
        .cost_ns = (int64_t)atomic_load_explicit(&entry->mean_ns, memory_order_relaxed),
        .chance = atomic_load_explicit(&entry->chance, memory_order_relaxed),
        .measured = true};
}

/* The caller holds meter_lock. */
void costs_learn(uint64_t hash, int64_t measured_ns);

/* The driver may give the handle to a different graph next. */
void costs_forget_graph(CUgraphExec graph);

#endif

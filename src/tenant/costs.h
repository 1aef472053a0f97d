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
    COSTS_SETS = 1 << 15,
    COSTS_WAYS = 3
};

struct cost_entry {
    _Atomic uint32_t tag; /* 0 when empty */
    _Atomic float mean_ns;
    _Atomic uint32_t stamp; /* a kernel's code_stamp, from a launch that was not its first */
    _Atomic uint16_t chance;
    _Atomic uint16_t next_set; /* of a launch that has followed this kind */
    float variance;            /* under meter_lock */
};

struct cost_set {
    _Alignas(64) struct cost_entry ways[COSTS_WAYS];
    uint8_t samples[COSTS_WAYS]; /* under meter_lock */
};

_Static_assert(sizeof(struct cost_set) == 64, "the usual launch reads one cache line");

extern struct cost_set cost_sets[COSTS_SETS];
/* For what a full set has no room for. Most programs never write it, and so pay no memory. */
extern struct cost_set cost_spills[COSTS_SETS];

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

static inline struct cost_set *costs_spill_set(uint64_t hash)
{
    return &cost_spills[hash / COSTS_SETS % COSTS_SETS];
}

static inline struct cost_entry *costs_find_in(struct cost_set *set, uint64_t hash)
{
    for (struct cost_entry *way = set->ways; way < set->ways + COSTS_WAYS; way++) {
        if (USUALLY(atomic_load_explicit(&way->tag, memory_order_acquire) == costs_tag(hash)))
            return way;
    }
    return NULL;
}

static inline struct cost_entry *costs_find(uint64_t hash)
{
    struct cost_entry *entry = costs_find_in(&cost_sets[hash % COSTS_SETS], hash);
    return entry ? entry : costs_find_in(costs_spill_set(hash), hash);
}

/* The entry may be NULL. */
static inline struct prediction costs_predict_from(const struct cost_entry *entry)
{
    if (!entry)
        return (struct prediction){.chance = CHANCE_ALWAYS};
    return (struct prediction){
        .cost_ns = (int64_t)atomic_load_explicit(&entry->mean_ns, memory_order_relaxed),
        .chance = atomic_load_explicit(&entry->chance, memory_order_relaxed),
        .measured = true};
}

static inline struct prediction costs_predict(uint64_t hash)
{
    return costs_predict_from(costs_find(hash));
}

/* Programs repeat their launches in order. So however many kinds there are, the next one's set can
 * be on its way from memory while the driver works on this one. */
static inline void costs_prefetch_next(const struct cost_entry *entry)
{
    __builtin_prefetch(&cost_sets[atomic_load_explicit(&entry->next_set, memory_order_relaxed)]);
}

void costs_note_order(uint64_t hash, uint64_t next_hash);

/* The caller holds meter_lock. */
void costs_learn(uint64_t hash, int64_t measured_ns, enum cost_stakes stakes);

/* The driver may give the handle to a different graph next. */
void costs_forget_graph(CUgraphExec graph);

#endif

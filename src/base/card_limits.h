/* What a tenant is held to on one GPU, beside its limits on all of them. The tighter holds. */
#ifndef TRANCHE_BASE_CARD_LIMITS_H
#define TRANCHE_BASE_CARD_LIMITS_H

#include "base/limits.h"

/* Zero means "not set". */
struct card_limits {
    uint64_t memory_bytes;
    uint32_t compute_ppm;
};

/* Of two limits, each of which may be unset. */
static inline uint64_t tighter_limit(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

static inline bool card_limits_any(struct card_limits card)
{
    return card.memory_bytes || card.compute_ppm;
}

static inline bool card_limits_equal(struct card_limits a, struct card_limits b)
{
    return a.memory_bytes == b.memory_bytes && a.compute_ppm == b.compute_ppm;
}

/* The limits that hold on a card of this size. */
static inline struct limits limits_on_card(struct limits limits, struct card_limits card,
                                           uint64_t card_bytes)
{
    uint64_t quota_bytes = limits_quota_bytes(&limits, card_bytes);
    if (tighter_limit(quota_bytes, card.memory_bytes) != quota_bytes) {
        limits.memory_bytes = card.memory_bytes;
        limits.memory_ppm = 0;
    }
    limits.compute_ppm = (uint32_t)tighter_limit(limits.compute_ppm, card.compute_ppm);
    return limits;
}

#endif

/* What one kind of launch is expected to cost, and how often it is worth timing. */
#ifndef TRANCHE_POLICY_COST_H
#define TRANCHE_POLICY_COST_H

#include "base/units.h"

#include <stdint.h>

/* A launch is timed with probability chance / CHANCE_ALWAYS. */
enum {
    CHANCE_ALWAYS = 1 << 15,
    CHANCE_LEAST = CHANCE_ALWAYS / 256,
    CHANCE_LEAST_AT_EASE = CHANCE_ALWAYS / 1024
};

/* About one launch is timed in this much steady work. */
#define COST_SAMPLE_EVERY_NS (2 * MILLISECOND_NS)
/* Steady launches up to this long have the least chance. */
#define COST_SHORTEST_NS (COST_SAMPLE_EVERY_NS * CHANCE_LEAST / CHANCE_ALWAYS)

/* Zeroed, it means "never measured". */
struct cost {
    float mean_ns;
    float variance; /* of the prediction's error, in ns squared, over a long memory */
    uint8_t samples;
};

struct cost cost_learn(struct cost cost, int64_t measured_ns);

enum cost_stakes {
    COST_AT_STAKE,
    COST_AT_EASE /* no cap holds the tenant back, and no neighbour's slices blur a sample */
};

/* Long launches and erratic ones are timed more often than short, steady ones. At ease, those that
 * have long been steady are timed still less, since a bill may then take seconds to average out. */
int32_t cost_chance(struct cost cost, enum cost_stakes stakes);

/* Launches that go untimed are billed their prediction. This is the error that one timed launch
 * reveals in the untimed ones it stands for; adding it makes the sum unbiased, whatever the
 * predictor does. */
int64_t cost_correction_ns(int64_t predicted_ns, int64_t measured_ns, int32_t chance);

/* How much chance must add up before the next sample: CHANCE_ALWAYS on average. It is jittered so
 * that samples do not fall in step with a repeating load. Advances the non-zero random state. */
int32_t cost_next_stride(uint32_t *random);

/* Sizes within a quarter of each other mostly share a bucket, and so a cost. */
static inline uint64_t cost_size_bucket(uint64_t size)
{
    if (size < 8)
        return size;
    unsigned dropped_bits = 61 - (unsigned)__builtin_clzll(size);
    return ((uint64_t)dropped_bits * 4) + (size >> dropped_bits);
}

#endif

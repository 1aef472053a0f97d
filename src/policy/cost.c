#include "policy/cost.h"

#include <stdbool.h>

enum {
    FIRST_SAMPLES = 3,
    MEAN_MEMORY = 8,
    VARIANCE_MEMORY = UINT8_MAX
};

/* Launches whose cost scatters by this much are all timed. */
#define ERRATIC_NS (500 * MICROSECOND_NS)

struct cost cost_learn(struct cost cost, int64_t measured_ns)
{
    float error_ns = (float)measured_ns - cost.mean_ns;
    if (cost.samples > 0)
        cost.variance += ((error_ns * error_ns) - cost.variance) / (float)cost.samples;
    if (cost.samples < VARIANCE_MEMORY)
        cost.samples++;
    cost.mean_ns += error_ns / (float)min_i64(cost.samples, MEAN_MEMORY);
    return cost;
}

/* The deviation, rounded down and no greater than about ERRATIC_NS. The library has no libm. */
static int64_t deviation_ns(float variance)
{
    int64_t root = 0;
    for (int64_t bit = 1 << 18; bit > 0; bit /= 2) {
        if ((float)((root + bit) * (root + bit)) <= variance)
            root += bit;
    }
    return root;
}

int32_t cost_chance(struct cost cost, enum cost_stakes stakes)
{
    if (cost.samples < FIRST_SAMPLES || cost.mean_ns >= (float)COST_SAMPLE_EVERY_NS)
        return CHANCE_ALWAYS;
    int64_t for_length = (int64_t)cost.mean_ns * CHANCE_ALWAYS / COST_SAMPLE_EVERY_NS;
    int64_t for_scatter = deviation_ns(cost.variance) * CHANCE_ALWAYS / ERRATIC_NS;
    bool at_ease = stakes == COST_AT_EASE && cost.samples == VARIANCE_MEMORY;
    return (int32_t)clamp_i64(max_i64(for_length, for_scatter),
                              at_ease ? CHANCE_LEAST_AT_EASE : CHANCE_LEAST, CHANCE_ALWAYS);
}

int64_t cost_correction_ns(int64_t predicted_ns, int64_t measured_ns, int32_t chance)
{
    return (int64_t)((double)(measured_ns - predicted_ns) * (CHANCE_ALWAYS - chance) / chance);
}

int32_t cost_next_stride(uint32_t *random)
{
    *random ^= *random << 13;
    *random ^= *random >> 17;
    *random ^= *random << 5;
    return (CHANCE_ALWAYS / 2) + (int32_t)(*random % CHANCE_ALWAYS);
}

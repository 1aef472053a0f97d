#include "property.h"

#include "base/map.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t seed;
static uint64_t position;

void property_run(void **state)
{
    const struct property *property = *state;
    const char *chosen = getenv("PROPERTY_SEED");
    uint64_t first = chosen ? strtoull(chosen, NULL, 10) : 1;
    for (seed = first; seed - first < (uint64_t)property->cases; seed++) {
        position = hash_u64(seed);
        property->check_one_case();
    }
}

int64_t any_between(int64_t low, int64_t high)
{
    return low + (int64_t)(hash_u64(++position) % ((uint64_t)high - (uint64_t)low + 1));
}

int64_t any_magnitude(int64_t low, int64_t high)
{
    int least_bits = 64 - __builtin_clzll((uint64_t)low | 1);
    int most_bits = 64 - __builtin_clzll((uint64_t)high | 1);
    int64_t ceiling = INT64_MAX >> (63 - any_between(least_bits, most_bits));
    return any_between(low, min_i64(ceiling, high));
}

bool one_in(int64_t count)
{
    return any_between(1, count) == 1;
}

void property_expect_between(int64_t value, int64_t low, int64_t high, const char *text,
                             const char *file, int line)
{
    if (value < low || value > high)
        fail_msg("%s:%d: %s is %" PRId64 ", outside %" PRId64 " to %" PRId64
                 ", with PROPERTY_SEED=%" PRIu64,
                 file, line, text, value, low, high, seed);
}

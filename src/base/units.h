#ifndef TRANCHE_BASE_UNITS_H
#define TRANCHE_BASE_UNITS_H

#include <stdint.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

/* Shares are held in parts per million. */
#define WHOLE_PPM UINT32_C(1000000)
#define PERCENT_PPM (WHOLE_PPM / 100)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp_i64(int64_t value, int64_t low, int64_t high)
{
    return max_i64(low, min_i64(value, high));
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif

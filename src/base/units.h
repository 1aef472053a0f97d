#ifndef TRANCHE_BASE_UNITS_H
#define TRANCHE_BASE_UNITS_H

#include <stdint.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

#define KIB_BYTES UINT64_C(1024)
#define MIB_BYTES (1024 * KIB_BYTES)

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

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* What `a` has beyond `b`, or 0. */
static inline uint64_t excess_u64(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* The next multiple of a power of two, or UINT64_MAX if there is none. */
static inline uint64_t align_up_u64(uint64_t value, uint64_t unit)
{
    return value > UINT64_MAX - (unit - 1) ? UINT64_MAX : (value + unit - 1) & ~(unit - 1);
}

#endif

/* What a tenant is called and what it is held to. */
#ifndef TRANCHE_BASE_LIMITS_H
#define TRANCHE_BASE_LIMITS_H

#include "base/units.h"

#include <stdbool.h>
#include <stdint.h>

#define TENANT_NAME_BYTES 64 /* with the terminator */
#define JOB_ID_BYTES 32      /* the same */

/* The values are stored in records. */
enum priority {
    PRIORITY_UNSET = 0, /* counts as normal */
    PRIORITY_LOW = 1,
    PRIORITY_NORMAL = 2,
    PRIORITY_HIGH = 3
};

/* Zero means "not set". At most one of the two memory fields is set, and one of those for SMs. */
struct limits {
    uint64_t memory_bytes;
    uint32_t memory_ppm; /* of the total that CUDA reports for the bare card */
    uint32_t compute_ppm;
    uint32_t guarantee_ppm;
    enum priority priority;
    uint32_t sms_count;
    uint32_t sms_ppm; /* of the card's SMs */
};

static inline const char *priority_name(enum priority priority)
{
    if (priority == PRIORITY_LOW)
        return "low";
    return priority == PRIORITY_HIGH ? "high" : "normal";
}

static inline bool limits_have_sms(const struct limits *limits)
{
    return limits->sms_count || limits->sms_ppm;
}

static inline bool limits_any(const struct limits *limits)
{
    return limits->memory_bytes || limits->memory_ppm || limits->compute_ppm ||
           limits->guarantee_ppm || limits->priority || limits_have_sms(limits);
}

static inline bool limits_equal(const struct limits *a, const struct limits *b)
{
    return a->memory_bytes == b->memory_bytes && a->memory_ppm == b->memory_ppm &&
           a->compute_ppm == b->compute_ppm && a->guarantee_ppm == b->guarantee_ppm &&
           a->priority == b->priority && a->sms_count == b->sms_count && a->sms_ppm == b->sms_ppm;
}

/* The quota on a card of this size, or 0 when there is none. */
static inline uint64_t limits_quota_bytes(const struct limits *limits, uint64_t card_bytes)
{
    if (!limits->memory_ppm)
        return limits->memory_bytes;
    return (card_bytes / WHOLE_PPM * limits->memory_ppm) +
           (card_bytes % WHOLE_PPM * limits->memory_ppm / WHOLE_PPM);
}

#endif

/* Memory whose size no call states. It is measured by the card's free memory before and after the
 * call, less what the book knows. Neighbours move that figure too, so a change that is more than a
 * little off its forecast is checked against NVML's figure for this process (witness.h).
 *
 * The caller holds no lock. */
#ifndef TRANCHE_TENANT_MEMORY_MEASURE_H
#define TRANCHE_TENANT_MEMORY_MEASURE_H

#include "tenant/memory/home.h"

/* Code and the driver's own structures may take a tenant this far over its quota, so that one which
 * has filled its quota can still run the kernels that use the memory. */
#define GRACE_BYTES (8 * MIB_BYTES)

/* What the driver may take for itself in any call. */
#define SUNDRIES_BYTES (16 * MIB_BYTES)

struct forecast {
    int64_t bytes; /* reserved beforehand, if positive */
    /* How far the truth can be from that. Without NVML, a change beyond these is a neighbour's. */
    uint64_t most_more_bytes;
    uint64_t most_less_bytes;
    const char *purpose; /* see struct request */
    bool optional;       /* it is refused while the tenant is beyond its grace */
    bool launches;       /* so it may take the heap */
};

#define FORECAST_ANY_BYTES (UINT64_C(1) << 60)
#define FORECAST_RELEASE ((struct forecast){.most_less_bytes = FORECAST_ANY_BYTES})
#define FORECAST_SUNDRY(what) \
    ((struct forecast){.most_more_bytes = SUNDRIES_BYTES, .purpose = (what), .optional = true})

struct measure {
    struct place place; /* with no device, nothing is measured */
    struct forecast forecast;
    int64_t began_ns;
    int64_t grown_bytes; /* set by measure_end */
};

/* After an error, the call is refused and measure_end is not called. */
CUresult measure_begin(struct measure *measure, struct place place, struct forecast forecast);

/* Charges what the call took. False, with the refusal explained, when the forecast is optional and
 * that took the tenant beyond its grace. */
bool measure_end(struct measure *measure, bool succeeded);

/* Begins again, for the call that undoes the one just measured. */
void measure_begin_undoing(struct measure *measure);

/* Catches up with memory that was taken by calls which we do not measure. */
enum check {
    CHECK_IF_DUE,
    CHECK_NOW,
    CHECK_IF_CHEAP /* only if NVML is open; it makes no call that needs a context */
};
void measure_check(struct device *device, enum check check);

/* Charges a new context by NVML's figure for this process, and returns what it took; 0 when NVML
 * has no such figure. */
struct gauge;
uint64_t measure_new_context(struct place place, struct gauge *gauge, uint64_t reserved_bytes);

/* Charges a new context a size that was found in another way. */
void measure_assume(struct place place, uint64_t bytes);

#endif

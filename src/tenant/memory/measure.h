/* Memory whose size no call states. It is measured by the card's free memory before and after the
 * call, less what the book knows. Neighbours move that figure too, so a change that is off its
 * forecast is checked against NVML's figure for this process (witness.h) or, failing that, judged
 * (belief.h).
 *
 * The caller holds no lock. */
#ifndef TRANCHE_TENANT_MEMORY_MEASURE_H
#define TRANCHE_TENANT_MEMORY_MEASURE_H

#include "tenant/memory/tally.h"

/* Code and the driver's own structures may take a tenant this far over its quota, so that one which
 * has filled its quota can still run the kernels that use the memory. */
#define GRACE_BYTES (8 * MIB_BYTES)

/* What the driver may take for itself in any call. */
#define SUNDRIES_BYTES (16 * MIB_BYTES)

struct forecast {
    int64_t bytes;             /* reserved beforehand, if positive */
    uint64_t least_room_bytes; /* reserved if it is more */
    /* Says afterwards what to expect instead, where the driver can be asked; or NULL. */
    int64_t (*revise)(struct place place);
    /* How far the truth can be from that. Without NVML, a change beyond these is a neighbour's. */
    uint64_t most_more_bytes;
    uint64_t most_less_bytes;
    const char *purpose; /* see struct request */
    bool optional;       /* it is refused while the tenant is beyond its grace */
    bool launches;       /* so it may take the heap */
    bool ends_context;   /* so the card also loses a few MiB that are in no process's figure */
    bool has_stack_turn; /* to be given up with the reservation */
};

#define FORECAST_RELEASE ((struct forecast){.most_less_bytes = ANY_BYTES})
#define FORECAST_SUNDRY(what) \
    ((struct forecast){.most_more_bytes = SUNDRIES_BYTES, .purpose = (what), .optional = true})

struct measure {
    struct place place; /* with no device, nothing is measured */
    struct forecast forecast;
    uint64_t reserved_bytes;
    uint64_t heap_bytes; /* that a launch may take */
    int64_t measured_before_bytes;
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

#endif

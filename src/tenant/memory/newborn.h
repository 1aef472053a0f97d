/* The size of a new context. It cannot be asked for, so the tenant's first is forecast from its
 * stacks, and later ones from what that one took. */
#ifndef TRANCHE_TENANT_MEMORY_NEWBORN_H
#define TRANCHE_TENANT_MEMORY_NEWBORN_H

#include "driver/gauge.h"
#include "tenant/device.h"

struct newborn {
    struct device *device; /* NULL: nothing is charged */
    struct trip *opening;  /* of the gauge, while that is under way */
    struct gauge *gauge;
    struct gauge_list *processes_before;
    uint64_t card_before_bytes; /* 0 when unknown */
    uint64_t variable_bytes;    /* of the libraries that load with it */
    uint64_t expected_bytes;
    uint64_t reserved_bytes;
};

/* After an error the call is refused, and newborn_end is not called. */
CUresult newborn_begin(struct newborn *newborn, struct device *device);

/* `context` is NULL if the call failed. Returns its size if it does not fit, and else 0. */
uint64_t newborn_end(struct newborn *newborn, CUcontext context);

/* Counts and explains a refusal, with a size that would work. */
CUresult newborn_refuse(struct device *device, uint64_t bytes, bool estimated);

#endif

/* A context's stack and heap. Every thread that can be resident gets a stack as deep as the deepest
 * kernel needs, so one launch can take gigabytes. */
#ifndef TRANCHE_TENANT_MEMORY_LIMITS_H
#define TRANCHE_TENANT_MEMORY_LIMITS_H

#include "tenant/memory/measure.h"

/* The driver rejects a deeper one as invalid. */
#define DEEPEST_STACK_BYTES (512 * KIB_BYTES)

#define LIMITS_FOR_STACKS " for the stacks of a kernel's threads"

CUresult limits_set(cuCtxSetLimit_fn real, CUlimit limit, size_t value);

/* For a launch whose threads need this much stack. It must be given to measure_begin. */
struct forecast limits_forecast_launch(struct place place, uint64_t stack_bytes);

#endif

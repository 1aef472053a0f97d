/* What a graph will do to memory, read from its nodes. */
#ifndef TRANCHE_TENANT_MEMORY_PLAN_H
#define TRANCHE_TENANT_MEMORY_PLAN_H

#include "tenant/device.h"

enum {
    PLAN_MOST_DEVICES = LEDGER_MOST_GPUS
};

/* Its allocations on one device. Those that are never live together share addresses. */
struct footprint {
    struct device *device;
    uint64_t bytes;           /* the chunks that the driver takes for them */
    uint64_t kept_bytes;      /* the part that it does not free itself */
    CUdeviceptr kept_address; /* one of those, or 0 */
};

/* An allocation that outlives a launch or, with no device, a free of another graph's. */
struct effect {
    CUdeviceptr address;
    uint64_t bytes;
    struct device *device;
};

struct plan {
    size_t nodes;
    uint64_t stack_bytes; /* a thread of its deepest kernel needs */
    int footprint_count;
    struct footprint *footprints;
    size_t effect_count;
    struct effect *effects;
};

/* A graph that the driver finds invalid has an empty plan. An error means that the call must be
 * refused, and leaves nothing to free. */
CUresult plan_read(struct plan *plan, CUgraph graph, CUdevice ordinal);
void plan_free(struct plan *plan);

/* The stack that a thread of a kernel node needs. */
uint64_t plan_kernel_stack_bytes(CUfunction function, CUkernel kernel, CUdevice ordinal);

#endif

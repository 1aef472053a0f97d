/* What the program's own waits for the GPU tell the meter: when its streams fell idle. */
#ifndef TRANCHE_TENANT_DRAIN_H
#define TRANCHE_TENANT_DRAIN_H

#include "tenant/work.h"

struct drain {
    struct wait wait;
    uint64_t stalls_ns;
    int64_t began_ns; /* 0 when the thread has launched nothing */
};

struct drain drain_begin(struct wait wait, CUstream stream0);
void drain_end(const struct drain *drain, CUresult result);

#endif

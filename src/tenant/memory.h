/* The memory quota, as the rest of the library meets it. memory/ holds each way to take memory. */
#ifndef TRANCHE_TENANT_MEMORY_H
#define TRANCHE_TENANT_MEMORY_H

#include "tenant/memory/measure.h"
#include "tenant/work.h"

/* These lower the driver's answers to what the quota leaves. */
void memory_show_info(size_t *free_bytes, size_t *total_bytes);
void memory_show_total(size_t *bytes, CUdevice ordinal);

/* Catches up with what the driver has given back by itself. */
void memory_refresh(void);

/* Catches up with memory taken unseen, where that is cheap. For the helper thread. */
void memory_tick(void);

/* Around a wait for the GPU, at which the driver gives back what queued frees have let go. */
uint64_t memory_before_wait(void);
void memory_after_wait(uint64_t before, struct wait wait, CUstream stream0);

/* Before a call that may destroy contexts, once they are marked as ending. A context that will
 * outlive them, if there is one, measures what really goes. `device` is NULL if there are none. */
void memory_before_ending(struct measure *measure, CUcontext survivor, struct device *device);
void memory_after_ending(struct measure *measure, struct device *device, bool ended);

/* For each context that it did destroy. It may be called under meter_lock. */
void memory_end_context(CUcontext context);

#endif

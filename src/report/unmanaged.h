/* The processes on a card that belong to no tenant.
 *
 * NVML and the records may number a process differently, and a tenant's process must never be
 * called unmanaged. So where the two cannot be matched, the answer is that it is unknown. */
#ifndef TRANCHE_REPORT_UNMANAGED_H
#define TRANCHE_REPORT_UNMANAGED_H

#include "report/snapshot.h"

/* Fills in the GPU's unmanaged processes, or why they are unknown. NVML's list was read between the
 * tenants of `before` and those of `snapshot`. */
void unmanaged_find(struct snapshot *snapshot, const struct snapshot *before, struct gpu_row *gpu,
                    const struct process_list *listed);

#endif

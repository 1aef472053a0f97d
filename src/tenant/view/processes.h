/* NVML's lists of processes, as a tenant with a quota sees them. */
#ifndef TRANCHE_TENANT_VIEW_PROCESSES_H
#define TRANCHE_TENANT_VIEW_PROCESSES_H

#include "driver/nvml_real.h"

#include <stddef.h>

/* The values are the modes of nvmlDeviceGetRunningProcessDetailList. */
enum process_kind {
    PROCESSES_COMPUTE = 0,
    PROCESSES_GRAPHICS = 1,
    PROCESSES_MPS = 2
};

typedef nvmlReturn_t (*process_list_fn)(nvmlDevice_t device, unsigned *count, void *entries);

/* For any ABI of a list. `entry_bytes` is the size of that ABI's entries. */
nvmlReturn_t view_processes(process_list_fn real, enum process_kind kind, size_t entry_bytes,
                            nvmlDevice_t device, unsigned *count, void *entries);

nvmlReturn_t view_process_details(nvmlDeviceGetRunningProcessDetailList_fn real,
                                  nvmlDevice_t device, nvmlProcessDetailList_t *list);

#endif

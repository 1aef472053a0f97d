/* NVML's memory figures for a card, as a tenant with a quota sees them. */
#ifndef TRANCHE_TENANT_VIEW_FIGURES_H
#define TRANCHE_TENANT_VIEW_FIGURES_H

#include "driver/nvml_real.h"

nvmlReturn_t view_memory(nvmlDeviceGetMemoryInfo_fn real, nvmlDevice_t device,
                         nvmlMemory_t *memory);
nvmlReturn_t view_memory_v2(nvmlDeviceGetMemoryInfo_v2_fn real, nvmlDevice_t device,
                            nvmlMemory_v2_t *memory);

#endif

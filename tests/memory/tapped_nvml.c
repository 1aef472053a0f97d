/* Shows the tap each reading of NVML's process list. */
#include "driver/nvml_types.h"
#include "tap.h"

/* Only the caller has a tap, and `tranche` loads this library too. */
#pragma weak tap_observe
#undef nvmlDeviceGetComputeRunningProcesses_v3

typedef nvmlReturn_t list_fn(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *items);
list_fn untapped_processes;
__attribute__((visibility("default"))) list_fn nvmlDeviceGetComputeRunningProcesses_v3;

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *items)
{
    if (tap_observe)
        tap_observe(__func__, false);
    nvmlReturn_t result = untapped_processes(device, count, items);
    if (tap_observe)
        tap_observe(__func__, true);
    return result;
}

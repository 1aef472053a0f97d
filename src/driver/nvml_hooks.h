/* The one table of NVML functions that Tranche intercepts. The wrappers, the typed pointers to the
 * real functions, the lookup by name and the export list all derive from it.
 *
 * NVML_HOOKS(X) expands X(kind, symbol, params, args, how) for each symbol of libnvidia-ml.so.1.
 * `kind` says what the wrapper does, and so what `how` is:
 *
 *   CALL  `how` names a handler that takes the real function and the arguments
 *   LIST  lists processes; `how` says which (tenant/view/processes.h)
 *
 * This file includes nothing, so that a test can expand it against NVIDIA's own header. */
#ifndef TRANCHE_DRIVER_NVML_HOOKS_H
#define TRANCHE_DRIVER_NVML_HOOKS_H

// clang-format off

/* A row for one list, and the rows for all three ABIs of it. */
#define NVML_HOOK_LIST(X, symbol, entry, how) \
    X(LIST, symbol, (nvmlDevice_t device, unsigned *count, entry *entries), \
        (device, count, entries), how)
#define NVML_HOOK_LISTS(X, base, how) \
    NVML_HOOK_LIST(X, base, nvmlProcessInfo_v1_t, how) \
    NVML_HOOK_LIST(X, base##_v2, nvmlProcessInfo_t, how) \
    NVML_HOOK_LIST(X, base##_v3, nvmlProcessInfo_t, how)

#define NVML_HOOKS(X) \
    X(CALL, nvmlDeviceGetMemoryInfo, (nvmlDevice_t device, nvmlMemory_t *memory), \
        (device, memory), view_memory) \
    X(CALL, nvmlDeviceGetMemoryInfo_v2, (nvmlDevice_t device, nvmlMemory_v2_t *memory), \
        (device, memory), view_memory_v2) \
    NVML_HOOK_LISTS(X, nvmlDeviceGetComputeRunningProcesses, PROCESSES_COMPUTE) \
    NVML_HOOK_LISTS(X, nvmlDeviceGetGraphicsRunningProcesses, PROCESSES_GRAPHICS) \
    NVML_HOOK_LISTS(X, nvmlDeviceGetMPSComputeRunningProcesses, PROCESSES_MPS) \
    X(CALL, nvmlDeviceGetRunningProcessDetailList, \
        (nvmlDevice_t device, nvmlProcessDetailList_t *list), (device, list), view_process_details)

/* What the handlers call besides, and do not intercept: X(symbol, params). */
#define NVML_HOOK_CALLS(X) \
    X(nvmlDeviceGetUUID, (nvmlDevice_t device, char *text, unsigned bytes)) \
    X(nvmlDeviceGetIndex, (nvmlDevice_t device, unsigned *index)) \
    X(nvmlDeviceGetGpuInstanceId, (nvmlDevice_t device, unsigned *id)) \
    X(nvmlDeviceGetComputeInstanceId, (nvmlDevice_t device, unsigned *id))

// clang-format on

#endif

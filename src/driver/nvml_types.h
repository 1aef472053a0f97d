/* The part of NVML that Tranche uses. Names and layouts are those of the library's ABI. */
#ifndef TRANCHE_DRIVER_NVML_TYPES_H
#define TRANCHE_DRIVER_NVML_TYPES_H

typedef enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INSUFFICIENT_SIZE = 7
} nvmlReturn_t;

typedef struct nvmlDevice_st *nvmlDevice_t;

typedef struct {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
} nvmlMemory_t;

typedef struct {
    unsigned version;
    unsigned long long total;
    unsigned long long reserved;
    unsigned long long free;
    unsigned long long used;
} nvmlMemory_v2_t;

typedef struct {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId;
    unsigned computeInstanceId;
} nvmlProcessInfo_t;

#define nvmlMemory_v2 ((unsigned)sizeof(nvmlMemory_v2_t) | (2U << 24))

/* X(required, result, symbol, params) */
// clang-format off
#define NVML_CALLS(X) \
    X(true, nvmlReturn_t, nvmlInit_v2, (void)) \
    X(true, nvmlReturn_t, nvmlShutdown, (void)) \
    X(true, const char *, nvmlErrorString, (nvmlReturn_t result)) \
    X(true, nvmlReturn_t, nvmlDeviceGetCount_v2, (unsigned *count)) \
    X(true, nvmlReturn_t, nvmlDeviceGetHandleByIndex_v2, (unsigned index, nvmlDevice_t *device)) \
    X(true, nvmlReturn_t, nvmlDeviceGetUUID, (nvmlDevice_t device, char *text, unsigned bytes)) \
    X(true, nvmlReturn_t, nvmlDeviceGetName, (nvmlDevice_t device, char *text, unsigned bytes)) \
    X(true, nvmlReturn_t, nvmlDeviceGetMemoryInfo, (nvmlDevice_t device, nvmlMemory_t *memory)) \
    X(false, nvmlReturn_t, nvmlDeviceGetMemoryInfo_v2, \
      (nvmlDevice_t device, nvmlMemory_v2_t *memory))
// clang-format on

#endif

/* A libnvidia-ml.so.1 for answers that the simulator never gives: one too old for the second form
 * of the memory figures, whose card has the UUID in ODD_UUID, and on which the process in ODD_PID
 * draws among many strangers. */
#include "driver/nvml_types.h"

#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, params)                                       \
    __attribute__((visibility("default"))) nvmlReturn_t name params; \
    nvmlReturn_t name params
#define UNUSED __attribute__((unused))
#define CARD UNUSED nvmlDevice_t device

enum {
    CARD_GIB = 40,
    GPU_INSTANCE = 5,
    COMPUTE_INSTANCE = 1,
    STRANGERS = 100,
    FIRST_STRANGER = 5000000
};

FUNCTION(nvmlInit_v2, (void))
{
    return NVML_SUCCESS;
}

FUNCTION(nvmlDeviceGetHandleByIndex_v2, (UNUSED unsigned index, nvmlDevice_t *device))
{
    static char card;
    *device = (nvmlDevice_t)&card;
    return NVML_SUCCESS;
}

FUNCTION(nvmlDeviceGetUUID, (CARD, char *text, unsigned bytes))
{
    snprintf(text, bytes, "%s", getenv("ODD_UUID"));
    return NVML_SUCCESS;
}

FUNCTION(nvmlDeviceGetGpuInstanceId, (CARD, unsigned *id))
{
    *id = GPU_INSTANCE;
    return NVML_SUCCESS;
}

FUNCTION(nvmlDeviceGetComputeInstanceId, (CARD, unsigned *id))
{
    *id = COMPUTE_INSTANCE;
    return NVML_SUCCESS;
}

FUNCTION(nvmlDeviceGetMemoryInfo, (CARD, nvmlMemory_t *memory))
{
    memory->total = memory->free = (unsigned long long)CARD_GIB << 30;
    memory->used = 0;
    return NVML_SUCCESS;
}

FUNCTION(nvmlDeviceGetComputeRunningProcesses_v3, (CARD, UNUSED unsigned *count, UNUSED void *list))
{
    return NVML_ERROR_NOT_SUPPORTED;
}

FUNCTION(nvmlDeviceGetGraphicsRunningProcesses_v3, (CARD, unsigned *count, nvmlProcessInfo_t *list))
{
    unsigned room = *count;
    *count = STRANGERS + 1;
    if (room < *count)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < STRANGERS; i++)
        list[i] = (nvmlProcessInfo_t){.pid = FIRST_STRANGER + i};
    const char *pid = getenv("ODD_PID");
    list[STRANGERS] = (nvmlProcessInfo_t){.pid = pid ? (unsigned)strtoul(pid, NULL, 10) : 0};
    return NVML_SUCCESS;
}

/* Takes any version, as a later release might. */
FUNCTION(nvmlDeviceGetRunningProcessDetailList, (CARD, nvmlProcessDetailList_t *list))
{
    list->numProcArrayEntries = STRANGERS;
    return NVML_ERROR_INSUFFICIENT_SIZE;
}

/* A libnvidia-ml.so.1 with one card, whose UUID is in LISTED_UUID. It lists the PIDs in
 * LISTED_COMPUTE and LISTED_GRAPHICS, with no memory figure, and supports no list that is unset. */
#include "driver/nvml_types.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(result, name, params)                         \
    __attribute__((visibility("default"))) result name params; \
    result name params
#define UNUSED __attribute__((unused))
#define CARD UNUSED nvmlDevice_t device

FUNCTION(nvmlReturn_t, nvmlInit_v2, (void))
{
    return NVML_SUCCESS;
}

FUNCTION(nvmlReturn_t, nvmlShutdown, (void))
{
    return NVML_SUCCESS;
}

FUNCTION(const char *, nvmlErrorString, (UNUSED nvmlReturn_t result))
{
    return "an error";
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetCount_v2, (unsigned *count))
{
    *count = 1;
    return NVML_SUCCESS;
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetHandleByIndex_v2, (UNUSED unsigned index, nvmlDevice_t *device))
{
    *device = NULL;
    return NVML_SUCCESS;
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetUUID, (CARD, char *text, unsigned bytes))
{
    const char *uuid = getenv("LISTED_UUID");
    (void)snprintf(text, bytes, "%s", uuid ? uuid : "");
    return NVML_SUCCESS;
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetName, (CARD, char *text, unsigned bytes))
{
    (void)snprintf(text, bytes, "A card");
    return NVML_SUCCESS;
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetMemoryInfo, (CARD, nvmlMemory_t *memory))
{
    *memory = (nvmlMemory_t){.total = 1ULL << 36, .free = 1ULL << 36};
    return NVML_SUCCESS;
}

static nvmlReturn_t list(const char *variable, unsigned *count, nvmlProcessInfo_v1_t *entries)
{
    char *text = getenv(variable);
    if (!text)
        return NVML_ERROR_NOT_SUPPORTED;
    unsigned room = *count;
    for (*count = 0; *text; ++*count) {
        unsigned pid = (unsigned)strtoul(text, &text, 10);
        if (*count < room)
            entries[*count] = (nvmlProcessInfo_v1_t){pid, ULLONG_MAX};
    }
    return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetComputeRunningProcesses,
         (CARD, unsigned *count, nvmlProcessInfo_v1_t *entries))
{
    return list("LISTED_COMPUTE", count, entries);
}

FUNCTION(nvmlReturn_t, nvmlDeviceGetGraphicsRunningProcesses,
         (CARD, unsigned *count, nvmlProcessInfo_v1_t *entries))
{
    return list("LISTED_GRAPHICS", count, entries);
}

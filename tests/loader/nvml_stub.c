/* Behaves as the toolkit's link-time stub of NVML does: every call fails and complains, except
 * nvmlErrorString, which has one text for all codes. The complaints go to a file, to be counted. */
#include "driver/nvml_types.h"
#include "steps.h"

#include <stdio.h>
#include <stdlib.h>

static nvmlReturn_t complain(const char *name)
{
    const char *path = getenv("STUB_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%s\n", name);
        fclose(log);
    }
    return NVML_ERROR_UNINITIALIZED;
}

/* The callers' arguments are ignored. */
#define FUNCTION(name)               \
    VISIBLE nvmlReturn_t name(void); \
    nvmlReturn_t name(void)          \
    {                                \
        return complain(#name);      \
    }

FUNCTION(nvmlInit_v2)
FUNCTION(nvmlDeviceGetHandleByIndex_v2)
FUNCTION(nvmlDeviceGetUUID)
FUNCTION(nvmlDeviceGetMemoryInfo)

VISIBLE const char *nvmlErrorString(void);
const char *nvmlErrorString(void)
{
    return "this is a stub";
}

/* A libcuda.so.1 with few functions and no symbol versions, for answers that the simulator never
 * gives. RESULT is what every function returns: 34 makes it the toolkit's stub. */
#include "driver/driver.h"
#include "steps.h"

#include <dlfcn.h>
#include <string.h>

/* The callers' arguments are ignored. */
#define FUNCTION(name)           \
    VISIBLE CUresult name(void); \
    CUresult name(void)          \
    {                            \
        return (CUresult)RESULT; \
    }

FUNCTION(cuInit)
FUNCTION(cuDeviceTotalMem_v2)
FUNCTION(cuMemFree_v2)
FUNCTION(cuMemFree_v9)
FUNCTION(cuMemcpySideways)
FUNCTION(cuMemHostAlloc_v9)
FUNCTION(cuDeviceGetColour)
FUNCTION(cuCtxDestroy)
FUNCTION(cuCtxDestroy_v2)
FUNCTION(cuStreamQuery)
FUNCTION(cuStreamQuery_ptsz)
VISIBLE CUresult cuStreamSynchronize(void) __attribute__((alias("cuStreamQuery")));
VISIBLE CUresult cuStreamSynchronize_ptsz(void) __attribute__((alias("cuStreamQuery")));

VISIBLE CUresult cuDriverGetVersion(int *version);
CUresult cuDriverGetVersion(int *version)
{
    *version = 99000;
    return (CUresult)RESULT;
}

static CUresult unexported(void)
{
    return CUDA_ERROR_UNKNOWN;
}

VISIBLE CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags);
CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
    (void)version;
    (void)flags;
    if (strcmp(name, "cuMemFree") == 0)
        *address = (void *)cuMemFree_v9;
    else if (strcmp(name, "cuStreamSynchronize") == 0)
        *address = (void *)cuStreamSynchronize;
    else
        *address = (void *)unexported;
    return CUDA_SUCCESS;
}

/* Returns 1 if the driver's lookup of its own function finds that function. */
VISIBLE int finds_itself(void);
int finds_itself(void)
{
    return dlsym(RTLD_DEFAULT, "cuInit") == (void *)cuInit;
}

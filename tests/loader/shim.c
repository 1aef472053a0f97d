/* Stands in for the driver as Nsight Compute's preload does: opening the driver gives a handle on
 * whichever object defines dlopen, which it takes to be itself. It forwards calls unseen. */
#include "driver/driver.h"
#include "steps.h"

#include <dlfcn.h>
#include <string.h>

static void *real_driver;

static void *look_up_unseen(void *handle, const char *name)
{
    static void *(*volatile look_up)(void *, const char *);
    look_up = (void *(*)(void *, const char *))dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
    void *volatile found = look_up(handle, name); /* no tail call, for RTLD_NEXT */
    return found;
}

VISIBLE void *dlopen(const char *file, int mode)
{
    void *(*next)(const char *, int) =
        (void *(*)(const char *, int))look_up_unseen(RTLD_NEXT, "dlopen");
    Dl_info self;
    if (!file || !strstr(file, DRIVER_SONAME) || !dladdr((void *)dlopen, &self))
        return next(file, mode);
    real_driver = next(file, mode);
    return next(self.dli_fname, mode);
}

#define FORWARD(symbol, params, args)                                   \
    VISIBLE CUresult symbol params;                                     \
    CUresult symbol params                                              \
    {                                                                   \
        return ((symbol##_fn)look_up_unseen(real_driver, #symbol))args; \
    }

FORWARD(cuInit, (unsigned flags), (flags))
FORWARD(cuDeviceGetCount, (int *count), (count))
FORWARD(cuDeviceTotalMem_v2, (size_t * bytes, CUdevice dev), (bytes, dev))
FORWARD(cuGetProcAddress, (const char *name, void **address, int version, cuuint64_t flags),
        (name, address, version, flags))

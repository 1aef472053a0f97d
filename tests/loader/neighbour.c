/* Another preloaded library, of the kind that profilers and allocators are. It looks up malloc from
 * inside the first malloc, which comes before any constructor, and it wraps one driver function. */
#include "driver/driver.h"
#include "steps.h"

#include <dlfcn.h>
#include <stdlib.h>

VISIBLE void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return next(size);
}

VISIBLE CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev);
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    return ((cuDeviceTotalMem_v2_fn)dlsym(RTLD_NEXT, "cuDeviceTotalMem_v2"))(bytes, dev);
}

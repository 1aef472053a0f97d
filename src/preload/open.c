#include "preload/caller.h"
#include "preload/route.h"

void *intercept_dlopen(const char *file, int mode)
{
    return call_as(__builtin_return_address(0), loader_real(LOADER_DLOPEN), (uintptr_t)file,
                   (uintptr_t)mode, 0);
}

void *intercept_dlmopen(long namespace_id, const char *file, int mode)
{
    return call_as(__builtin_return_address(0), loader_real(LOADER_DLMOPEN),
                   (uintptr_t)namespace_id, (uintptr_t)file, (uintptr_t)mode);
}

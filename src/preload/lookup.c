/* dlsym and dlvsym for the names that concern us.
 *
 * The wrappers are exported under a version that only linking can see (exports.ld.in), so the real
 * lookup gives exactly what it gives the bare program, failures and their messages included. */
#include "preload/binding.h"
#include "preload/caller.h"
#include "preload/route.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

static void *substitute(const char *name, void *real)
{
    struct hook hook = hook_named(name);
    if (hook.library)
        return hook_substitute(hook, real);
    enum loader_call call = loader_call_named(name);
    return real == loader_real(call) ? loader_export(call) : real;
}

static void *look_up(const void *caller, enum loader_call call, void *handle, const char *name,
                     const char *version)
{
    void *found =
        call_as(caller, loader_real(call), (uintptr_t)handle, (uintptr_t)name, (uintptr_t)version);
    if (!found || caller_is_driver(caller))
        return found;

    int saved_errno = errno;
    found = substitute(name, found);
    errno = saved_errno;
    return found;
}

void *intercept_dlsym(void *handle, const char *name)
{
    return look_up(__builtin_return_address(0), LOADER_DLSYM, handle, name, NULL);
}

void *intercept_dlvsym(void *handle, const char *name, const char *version)
{
    return look_up(__builtin_return_address(0), LOADER_DLVSYM, handle, name, version);
}

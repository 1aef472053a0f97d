/* dlsym and dlvsym for the names that concern us.
 *
 * The wrappers are exported under a version that only linking can see (exports.ld.in), so the real
 * lookup gives exactly what it gives the bare program, failures and their messages included. */
#include "base/loaded.h"
#include "driver/coverage.h"
#include "preload/binding.h"
#include "preload/caller.h"
#include "preload/gaps.h"
#include "preload/route.h"
#include "preload/shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

static void *substitute(const char *name, void *real)
{
    struct hook hook = hook_named(name);
    if (hook.library)
        return hook_substitute(hook, real);
    enum loader_call call = loader_call_named(name);
    if (call != LOADER_CALL_COUNT)
        return real == loader_real(call) ? loader_export(call) : real;

    struct loaded owner;
    if (coverage_gap(name) && loaded_at(real, &owner) && library_of(owner.map))
        gaps_warn(name);
    return real;
}

static bool is_ours(const void *address)
{
    struct loaded owner;
    return loaded_at(address, &owner) && object_has_soname(owner.map, OWN_SONAME);
}

static void *dlsym_as(const void *caller, void *handle, const char *name)
{
    return call_as(caller, loader_real(LOADER_DLSYM), (uintptr_t)handle, (uintptr_t)name, 0);
}

/* Before 2.36, glibc lets RTLD_NEXT alone see the wrappers. The search then goes on from behind
 * this library and any other copy of it. A later hook on dlsym may give one answer for ever. */
static void *past_the_wrappers(const void *caller, void *found, const char *name)
{
    const void *passed = NULL;
    while (found && found != passed && is_ours(found)) {
        passed = found;
        found = dlsym_as(passed, RTLD_NEXT, name);
    }

    /* That failure's message names us. The caller's own comes from a search of all its scope,
     * unless the name is defined ahead of us. */
    if (passed && !found && dlerror() && dlsym_as(caller, RTLD_DEFAULT, name))
        return dlsym_as(passed, RTLD_NEXT, name);
    return found;
}

static void *look_up(const void *caller, enum loader_call call, void *handle, const char *name,
                     const char *version)
{
    void *found =
        call_as(caller, loader_real(call), (uintptr_t)handle, (uintptr_t)name, (uintptr_t)version);
    if (call == LOADER_DLSYM && handle == RTLD_NEXT)
        found = past_the_wrappers(caller, found, name);
    if (!found || caller_is_driver(caller))
        return found;

    int saved_errno = errno;
    found = substitute(name, found);
    errno = saved_errno;
    return found;
}

void *intercept_dlsym(void *handle, const char *name)
{
    return look_up(__builtin_return_address(0), LOADER_DLSYM, shim_mend(handle), name, NULL);
}

void *intercept_dlvsym(void *handle, const char *name, const char *version)
{
    return look_up(__builtin_return_address(0), LOADER_DLVSYM, shim_mend(handle), name, version);
}

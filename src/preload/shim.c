#include "preload/shim.h"

#include "base/loaded.h"
#include "preload/route.h"

#include <dlfcn.h>
#include <errno.h>

/* Needs no lock: objects loaded at start-up never leave, and the walk ends at one of them. */
static dlopen_fn glibc_dlopen(void)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        bool is_glibc =
            object_has_soname(object, "libc.so.6") || object_has_soname(object, "libdl.so.2");
        void *found = is_glibc ? object_function(object, "dlopen") : NULL;
        if (found)
            return (dlopen_fn)found;
    }
    return (dlopen_fn)loader_real(LOADER_DLOPEN);
}

void *reopen(const char *path)
{
    return glibc_dlopen()(path, RTLD_LAZY | RTLD_NOLOAD);
}

bool shim_is_meant(const void *handle)
{
    const struct link_map *object = _r_debug.r_map;
    while (object && object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object && handle == object;
}

bool shim_is(const struct link_map *object)
{
    return !object_has_soname(object, OWN_SONAME) && object_function(object, "dlopen") &&
           object_function(object, "cuInit");
}

void *shim_mend(void *handle)
{
    struct loaded next;
    if (!shim_is_meant(handle) || !loaded_at(loader_real(LOADER_DLOPEN), &next) ||
        !shim_is(next.map))
        return handle;
    int saved_errno = errno;
    void *meant = reopen(next.map->l_name);
    errno = saved_errno;
    return meant ? meant : handle;
}

#include "preload/binding.h"

#include "base/log.h"
#include "preload/loaded.h"
#include "preload/preload.h"
#include "preload/route.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    STUB_LIBRARY_RESULT = 34,
    OLD_STUB_LIBRARY_RESULT = -1
};

enum hook_id hook_named(const char *symbol)
{
    if (symbol[0] != 'c' || symbol[1] != 'u')
        return HOOK_COUNT;
    enum hook_id id = 0;
    while (id < HOOK_COUNT && strcmp(symbol, hook_infos[id].symbol) != 0)
        id++;
    return id;
}

/* The toolkit's link-time stub has the driver's SONAME, and fails every call. */
static bool is_stub(const struct link_map *object)
{
    int (*get_version)(int *) = (int (*)(int *))object_function(object, "cuDriverGetVersion");
    int version = 0;
    int result = get_version ? get_version(&version) : CUDA_SUCCESS;
    return result == STUB_LIBRARY_RESULT || result == OLD_STUB_LIBRARY_RESULT;
}

/* Takes over a reference that is never dropped, since the wrappers keep the driver's addresses. */
static void bind_handle(void *handle)
{
    if (handle)
        driver_bind(handle, real_dlsym);
    (void)dlerror();
}

struct driver_search {
    int skip;
    char path[PATH_MAX];
};

static bool note_driver_path(const struct loaded *object, void *data)
{
    struct driver_search *search = data;
    if (!object_has_soname(object->map, DRIVER_SONAME) || search->skip-- > 0)
        return false;
    (void)snprintf(search->path, sizeof search->path, "%s", object->map->l_name);
    return true;
}

/* A new reference to the nth loaded object with the driver's SONAME, or NULL. */
static struct link_map *open_loaded_driver(int nth)
{
    struct driver_search search = {.skip = nth};
    if (!loaded_each(note_driver_path, &search))
        return NULL;
    return real_dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
}

struct link_map *open_working_driver(void)
{
    for (int nth = 0;; nth++) {
        struct link_map *handle = open_loaded_driver(nth);
        if (!handle || !is_stub(handle))
            return handle;
        dlclose(handle);
    }
}

bool bind_loaded_driver(void)
{
    if (driver_is_bound())
        return true;

    /* A program that is linked against the stub gets the stub's own errors. */
    int saved_errno = errno;
    void *handle = open_working_driver();
    if (!handle)
        handle = open_loaded_driver(0);
    if (handle)
        bind_handle(handle);
    errno = saved_errno;
    return driver_is_bound();
}

/* Stands in for every hooked function of a second driver, whatever its arguments. */
static CUresult refuse_second_driver(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        log_line(LOG_ERROR, "this program uses two copies of " DRIVER_SONAME ", and limits can "
                            "hold in only one; make it load the same file each time");
    return CUDA_ERROR_NOT_SUPPORTED;
}

static bool in_driver(const void *address, struct loaded *owner)
{
    return loaded_at(address, owner) && object_has_soname(owner->map, DRIVER_SONAME);
}

void *hook_substitute(enum hook_id id, void *real)
{
    if (driver_is_bound() && real == driver_address(id))
        return wrapper_address(id);

    struct loaded owner;
    if (!in_driver(real, &owner)) {
        /* An interposer that follows us may answer for the driver, and then does so for us too. */
        if (!driver_is_bound()) {
            struct link_map *handle = open_working_driver();
            if (handle)
                bind_handle(handle);
        }
        return driver_is_bound() && real == driver_address(id) ? wrapper_address(id) : real;
    }

    /* A stub runs nothing, and the program may yet close it and open the driver. */
    if (is_stub(owner.map))
        return real;
    if (!driver_is_bound())
        bind_handle(real_dlopen(owner.map->l_name, RTLD_LAZY | RTLD_NOLOAD));

    /* The bound driver, reached past an interposer, is no second copy. */
    struct loaded bound;
    bool second =
        driver_is_bound() && in_driver(driver_address(id), &bound) && bound.map != owner.map;
    return second ? (void *)refuse_second_driver : wrapper_address(id);
}

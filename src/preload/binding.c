#include "preload/binding.h"

#include "base/loaded.h"
#include "preload/preload.h"
#include "preload/route.h"
#include "preload/shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

/* Takes over a reference that is never dropped, since the wrappers keep the library's addresses. */
static void bind_handle(const struct library *library, void *handle)
{
    if (handle)
        library->bind(handle, real_dlsym);
    (void)dlerror();
}

struct copy_search {
    const char *soname;
    int skip;
    char path[PATH_MAX];
};

static bool note_path(const struct loaded *object, void *data)
{
    struct copy_search *search = data;
    if (!object_has_soname(object->map, search->soname) || search->skip-- > 0)
        return false;
    (void)snprintf(search->path, sizeof search->path, "%s", object->map->l_name);
    return true;
}

/* A new reference to the nth loaded object with the library's SONAME, or NULL. */
static struct link_map *open_loaded_copy(const struct library *library, int nth)
{
    struct copy_search search = {.soname = library->soname, .skip = nth};
    if (!loaded_each(note_path, &search))
        return NULL;
    return reopen(search.path);
}

struct link_map *open_working_copy(const struct library *library)
{
    for (int nth = 0;; nth++) {
        struct link_map *handle = open_loaded_copy(library, nth);
        if (!handle || !library->is_stub(handle))
            return handle;
        dlclose(handle);
    }
}

static bool bind_loaded(const struct library *library)
{
    if (library->is_bound())
        return true;

    /* A program that is linked against the stub gets the stub's own errors. */
    int saved_errno = errno;
    void *handle = open_working_copy(library);
    if (!handle)
        handle = open_loaded_copy(library, 0);
    if (handle)
        bind_handle(library, handle);
    errno = saved_errno;
    return library->is_bound();
}

bool bind_loaded_driver(void)
{
    return bind_loaded(&libraries[LIBRARY_CUDA]);
}

bool bind_loaded_nvml(void)
{
    return bind_loaded(&libraries[LIBRARY_NVML]);
}

static bool in_library(const struct library *library, const void *address, struct loaded *owner)
{
    return loaded_at(address, owner) && object_has_soname(owner->map, library->soname);
}

static bool is_bound_to(struct hook hook, const void *real)
{
    return hook.library->is_bound() && real == hook.library->real(hook.row);
}

void *hook_substitute(struct hook hook, void *real)
{
    const struct library *library = hook.library;
    if (is_bound_to(hook, real))
        return library->wrapper(hook.row);

    struct loaded owner;
    if (!in_library(library, real, &owner)) {
        /* An interposer that follows us may answer for the library, and then does so for us too. */
        if (!library->is_bound()) {
            struct link_map *handle = open_working_copy(library);
            if (handle)
                bind_handle(library, handle);
        }
        bool stands_in = library->is_bound() && library->real(hook.row) &&
                         loaded_at(real, &owner) && shim_is(owner.map);
        return stands_in || is_bound_to(hook, real) ? library->wrapper(hook.row) : real;
    }

    /* A stub runs nothing, and the program may yet close it and open the real library. */
    if (library->is_stub(owner.map))
        return real;
    if (!library->is_bound())
        bind_handle(library, reopen(owner.map->l_name));

    /* The bound copy, reached past an interposer, is no second copy. */
    struct loaded bound;
    bool second = library->is_bound() && in_library(library, library->real(hook.row), &bound) &&
                  bound.map != owner.map;
    return second ? library->of_second_copy(real) : library->wrapper(hook.row);
}

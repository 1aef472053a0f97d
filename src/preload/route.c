/* Like base/object.c, this runs before libc and the sanitizers are ready, so it calls neither until
 * a name looks like the driver's. */
#include "preload/route.h"

#include "base/object.h"
#include "driver/coverage.h"
#include "preload/gaps.h"
#include "preload/library.h"
#include "preload/shim.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

/* Local names for the exports, which another interposer cannot take over. */
void trampoline_dlsym(void);
void trampoline_dlvsym(void);
void trampoline_dlopen(void);
void trampoline_dlmopen(void);

static const struct {
    const char *name;
    void (*trampoline)(void);
} loader_calls[LOADER_CALL_COUNT] = {
    [LOADER_DLSYM] = {"dlsym", trampoline_dlsym},
    [LOADER_DLVSYM] = {"dlvsym", trampoline_dlvsym},
    [LOADER_DLOPEN] = {"dlopen", trampoline_dlopen},
    [LOADER_DLMOPEN] = {"dlmopen", trampoline_dlmopen},
};

enum loader_call loader_call_named(const char *name)
{
    enum loader_call call = 0;
    while (call < LOADER_CALL_COUNT && !same_text(name, loader_calls[call].name))
        call++;
    return call;
}

void *loader_export(enum loader_call call)
{
    return (void *)loader_calls[call].trampoline;
}

/* Needs no lock: the walk ends at libc or libdl, and objects loaded at start-up never leave. Where
 * we were loaded after both, the last definition before ours is the answer. Another copy of this
 * library, under whatever file name, is passed over, or both would count every call. */
static void *find_next_definition(const char *name)
{
    void *earlier = NULL;
    bool past_us = false;
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        if (object->l_ld == _DYNAMIC) {
            past_us = true;
            continue;
        }
        void *found = object_has_soname(object, OWN_SONAME) ? NULL : object_function(object, name);
        if (found && past_us)
            return found;
        if (found)
            earlier = found;
    }
    return earlier;
}

void *loader_real(enum loader_call call)
{
    static void *_Atomic known[LOADER_CALL_COUNT];
    void *real = atomic_load_explicit(&known[call], memory_order_relaxed);
    if (!real) {
        real = find_next_definition(loader_calls[call].name);
        atomic_store_explicit(&known[call], real, memory_order_relaxed);
    }
    return real;
}

void *real_dlsym(void *handle, const char *name)
{
    return ((dlsym_fn)loader_real(LOADER_DLSYM))(handle, name);
}

static bool looks_like_the_drivers(const char *name)
{
    return (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z') ||
           (name[0] == 'n' && name[1] == 'v' && name[2] == 'm' && name[3] == 'l');
}

/* Foreign-function interfaces reach dlsym itself through a handle on libc or libdl. */
static bool concerns_us(const void *handle, const char *name)
{
    if (shim_is_meant(handle))
        return true;
    if (looks_like_the_drivers(name))
        return hook_named(name).library || coverage_gap(name);
    return handle != RTLD_DEFAULT && handle != RTLD_NEXT &&
           loader_call_named(name) != LOADER_CALL_COUNT;
}

/* A look locks the loader's list. The real dlsym never does, and a fork meanwhile leaves it locked
 * in the child. So only the first dlsym after a dlopen looks. */
static void look_for_gaps(enum loader_call call)
{
    static atomic_bool after_dlopen;
    if (!atomic_load_explicit(&gaps_watched, memory_order_relaxed))
        return;
    bool opens = call == LOADER_DLOPEN;
    if (atomic_exchange(&after_dlopen, opens) || opens)
        gaps_look();
}

void *route_dlsym(void *handle, const char *name)
{
    look_for_gaps(LOADER_DLSYM);
    return concerns_us(handle, name) ? (void *)intercept_dlsym : loader_real(LOADER_DLSYM);
}

void *route_dlvsym(void *handle, const char *name)
{
    return concerns_us(handle, name) ? (void *)intercept_dlvsym : loader_real(LOADER_DLVSYM);
}

void *route_dlopen(const char *file, int mode)
{
    look_for_gaps(LOADER_DLOPEN);
    return file && (mode & RTLD_DEEPBIND) ? (void *)intercept_dlopen : loader_real(LOADER_DLOPEN);
}

void *route_dlmopen(void)
{
    return (void *)intercept_dlmopen;
}

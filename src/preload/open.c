/* dlopen with RTLD_DEEPBIND, and dlmopen: the two ways of loading code that does not see us. */
#include "base/log.h"
#include "preload/binding.h"
#include "preload/caller.h"
#include "preload/deepbind.h"
#include "preload/route.h"

#include <dlfcn.h>
#include <errno.h>

static bool driver_is_initialised(void)
{
    struct link_map *handle = open_working_copy(&libraries[LIBRARY_CUDA]);
    if (!handle)
        return false;
    cuDeviceGetCount_fn get_count =
        (cuDeviceGetCount_fn)object_function(handle, "cuDeviceGetCount");
    int count = 0;
    bool initialised = get_count && get_count(&count) == CUDA_SUCCESS;
    dlclose(handle);
    return initialised;
}

/* The loader's state before an open. */
struct before {
    unsigned long long loads;
    bool initialised;
    bool overlapped; /* another open may have loaded the same library, and not redirected it yet */
};

static atomic_uint opens_in_progress;

static struct before begin_deep_open(void)
{
    int saved_errno = errno;
    struct before before = {.loads = loaded_total()};
    before.overlapped = atomic_fetch_add(&opens_in_progress, 1) > 0;
    before.initialised = driver_is_initialised();
    errno = saved_errno;
    return before;
}

static void redirect(struct link_map *handle, const struct before *before)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (deepbind_redirect(handle) && !before->initialised && driver_is_initialised() &&
        !atomic_flag_test_and_set(&said))
        log_line(LOG_WARN,
                 "%s started CUDA while it was being opened with RTLD_DEEPBIND; limits do not "
                 "cover what it did then, and may miss its later calls",
                 handle->l_name);
    (void)dlerror();
}

static void end_deep_open(void *handle, const void *caller, const struct before *before)
{
    int saved_errno = errno;
    if (handle && (before->overlapped || loaded_total() != before->loads) &&
        !caller_is_driver(caller))
        redirect(handle, before);
    atomic_fetch_sub(&opens_in_progress, 1);
    errno = saved_errno;
}

void *intercept_dlopen(const char *file, int mode)
{
    const void *caller = __builtin_return_address(0);
    struct before before = begin_deep_open();
    void *handle = call_as(caller, loader_real(LOADER_DLOPEN), (uintptr_t)file, (uintptr_t)mode, 0);
    end_deep_open(handle, caller, &before);
    return handle;
}

static void warn_if_driver_within(struct link_map *handle)
{
    int saved_errno = errno;
    if (real_dlsym(handle, "cuInit"))
        log_line(LOG_WARN, "limits do not cover %s, which dlmopen put in a namespace of its own",
                 handle->l_name);
    (void)dlerror();
    errno = saved_errno;
}

void *intercept_dlmopen(long namespace_id, const char *file, int mode)
{
    const void *caller = __builtin_return_address(0);
    bool deep = namespace_id == LM_ID_BASE && file && (mode & RTLD_DEEPBIND);
    struct before before = deep ? begin_deep_open() : (struct before){0};
    void *handle = call_as(caller, loader_real(LOADER_DLMOPEN), (uintptr_t)namespace_id,
                           (uintptr_t)file, (uintptr_t)mode);
    if (deep)
        end_deep_open(handle, caller, &before);
    else if (handle && namespace_id != LM_ID_BASE)
        warn_if_driver_within(handle);
    return handle;
}

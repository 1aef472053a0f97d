#include "preload/deepbind.h"

#include "base/log.h"
#include "preload/binding.h"
#include "preload/imports.h"
#include "preload/route.h"
#include "preload/shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static bool is_exported(const char *name)
{
    return hook_named(name).library || loader_call_named(name) != LOADER_CALL_COUNT;
}

/* The protection that the loader left on the page at `page`. */
static int protection_at(const struct loaded *object, uintptr_t page, uintptr_t page_bytes)
{
    int protection = PROT_READ;
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uintptr_t start = object->map->l_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (page + page_bytes <= start || page >= end)
            continue;
        if (segment->p_type == PT_GNU_RELRO && page + page_bytes <= end)
            return PROT_READ;
        if (segment->p_type == PT_LOAD)
            protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                          (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static bool write_slot(const struct loaded *object, void **slot, void *value)
{
    /* Keeps one thread from protecting a page again while another is still writing to it. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    uintptr_t page = (uintptr_t)slot & ~(page_bytes - 1);
    int protection = protection_at(object, page, page_bytes);

    pthread_mutex_lock(&lock);
    bool writable = mprotect(pointer_to(page), page_bytes, protection | PROT_WRITE) == 0;
    if (writable) {
        __atomic_store_n(slot, value, __ATOMIC_RELEASE);
        mprotect(pointer_to(page), page_bytes, protection);
    }
    pthread_mutex_unlock(&lock);
    return writable;
}

static bool in_libc(const void *address)
{
    struct loaded owner;
    return loaded_at(address, &owner) && (object_has_soname(owner.map, "libc.so.6") ||
                                          object_has_soname(owner.map, "libdl.so.2"));
}

struct target {
    struct loaded object;
    char *path;
    struct link_map *root;
    struct link_map *handle;
};

static bool redirect_import(const struct import *import, void *data)
{
    const struct target *target = data;

    /* What a constructor opened is outside the root's scope, and has its own. */
    void *deep = real_dlsym(target->root, import->name);
    if (!deep)
        deep = real_dlsym(target->handle, import->name);
    if (!deep || (!import->is_call && *import->slot != deep))
        return false;

    struct hook hook = hook_named(import->name);
    void *ours = deep;
    if (hook.library)
        ours = hook_substitute(hook, deep);
    else if (in_libc(deep))
        ours = loader_export(loader_call_named(import->name));
    if (ours == deep || ours == *import->slot)
        return false;

    if (!write_slot(&target->object, import->slot, ours))
        log_line(LOG_ERROR, "limits do not cover %s in %s, which cannot be redirected: %m",
                 import->name, target->path);
    return true;
}

struct targets {
    struct link_map *root;
    bool reached_root;
    struct target *list;
    size_t count;
};

static bool any_import(const struct import *import, void *data)
{
    (void)import;
    (void)data;
    return true;
}

static bool collect_target(const struct loaded *object, void *data)
{
    struct targets *targets = data;
    targets->reached_root |= object->map == targets->root;
    if (!targets->reached_root || library_of(object->map) ||
        !imports_each(object->map, is_exported, any_import, NULL))
        return false;

    struct target *list = realloc(targets->list, (targets->count + 1) * sizeof *list);
    if (!list)
        return true;
    targets->list = list;
    char *path = strdup(object->map->l_name);
    if (!path)
        return true;
    list[targets->count++] = (struct target){.path = path, .root = targets->root};
    return false;
}

/* The object may be another thread's, and half loaded or gone. Opening it waits for that thread,
 * and pins it. If it was not bound deeply, redirecting gives it what it would have bound to anyway.
 */
static bool redirect_target(struct target *target)
{
    target->handle = reopen(target->path);
    if (!target->handle)
        return false;
    bool redirected = loaded_at(target->handle->l_ld, &target->object) &&
                      imports_each(target->handle, is_exported, redirect_import, target);
    if (redirected)
        deepbind_replace_cached(&target->object);
    dlclose(target->handle);
    return redirected;
}

bool deepbind_redirect(struct link_map *root)
{
    struct targets targets = {.root = root};
    if (loaded_each(collect_target, &targets))
        log_line(LOG_ERROR, "limits may not cover %s: out of host memory", root->l_name);

    bool redirected = false;
    for (size_t i = 0; i < targets.count; i++) {
        redirected |= redirect_target(&targets.list[i]);
        free(targets.list[i].path);
    }
    free(targets.list);
    return redirected;
}

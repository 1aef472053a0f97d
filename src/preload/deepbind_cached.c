/* An aligned word that equals the address of a driver function is taken for a pointer to it. The
 * wrapper behaves as that function does, so only a comparison of addresses could tell them apart.
 *
 * The kernel does the reading and writing, because a library may have protected its own pages. */
#include "base/log.h"
#include "preload/binding.h"
#include "preload/deepbind.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 4096 /* aligned chunks never span two pages */
};

struct functions {
    const struct library *library;
    uintptr_t address[LIBRARY_MOST_HOOKS];
    uintptr_t lowest, highest;
};

static bool transfer(long system_call, void *local, uintptr_t remote, size_t bytes)
{
    struct iovec here = {local, bytes};
    struct iovec there = {pointer_to(remote), bytes};
    return syscall(system_call, getpid(), &here, 1UL, &there, 1UL, 0UL) == (long)bytes;
}

static void replace_word(const struct loaded *object, const struct functions *functions,
                         uintptr_t at, uintptr_t value)
{
    const struct library *library = functions->library;
    for (size_t row = 0; row < library->hook_count; row++) {
        if (functions->address[row] != value)
            continue;
        void *ours = hook_substitute((struct hook){library, row}, pointer_to(value));
        if (!transfer(SYS_process_vm_writev, (void *)&ours, at, sizeof ours))
            log_line(LOG_WARN, "limits do not cover %s in %s, which keeps it in read-only memory",
                     library->symbol(row), object->map->l_name);
        return;
    }
}

static void scan(const struct loaded *object, const struct functions *functions, uintptr_t start,
                 uintptr_t end)
{
    uintptr_t words[CHUNK_BYTES / sizeof(uintptr_t)];
    for (uintptr_t chunk = start - start % CHUNK_BYTES; chunk < end; chunk += CHUNK_BYTES) {
        if (!transfer(SYS_process_vm_readv, words, chunk, sizeof words))
            continue;
        for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
            uintptr_t at = chunk + i * sizeof *words;
            if (words[i] >= functions->lowest && words[i] <= functions->highest && at >= start &&
                at < end)
                replace_word(object, functions, at, words[i]);
        }
    }
}

static void replace_cached(const struct loaded *object, const struct library *library)
{
    struct link_map *handle = open_working_copy(library);
    if (!handle)
        return;

    struct functions functions = {.library = library, .lowest = UINTPTR_MAX};
    for (size_t row = 0; row < library->hook_count; row++) {
        uintptr_t address = (uintptr_t)object_function(handle, library->symbol(row));
        functions.address[row] = address;
        if (address && address < functions.lowest)
            functions.lowest = address;
        if (address > functions.highest)
            functions.highest = address;
    }

    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uintptr_t start = object->map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            scan(object, &functions, start, start + segment->p_memsz);
    }
    dlclose(handle);
}

void deepbind_replace_cached(const struct loaded *object)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++)
        replace_cached(object, &libraries[i]);
}

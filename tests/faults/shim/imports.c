/* Turns the target's imports of fallible functions to stand-ins, which ask the judge first. */
#include "fallible.h"
#include "judge.h"

#include "base/state_paths.h"
#include "base/units.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): arguments are passed on as words

enum failure {
    MINUS_ONE, /* and errno */
    ZERO,      /* and errno */
    THE_ERRNO,
    AFTER_ALL /* minus one, though the call has taken effect */
};

/* Where a call's file is named. */
enum file {
    NO_FILE,
    PATH_1,
    PATH_2,
    FD_1,
    FD_5
};

#define INDEX(name, ...) INDEX_##name,
enum {
    FALLIBLE(INDEX) FUNCTION_COUNT
};

#define ROW(name, failure, error, file) {#name, failure, error, file},
static const struct function {
    const char *name;
    enum failure failure;
    int error;
    enum file file;
} functions[] = {FALLIBLE(ROW)};

#define SYSTEM_ROW(name, error, file) [SYS_##name] = {"SYS_" #name, MINUS_ONE, error, file},
static const struct function system_calls[] = {SYSTEM_CALLS(SYSTEM_ROW)};

static long (*reals[FUNCTION_COUNT])(long, ...);

static const char *file_of(enum file file, const long *words, char buffer[PATH_MAX])
{
    if (file == NO_FILE)
        return NULL;
    if (file == PATH_1 || file == PATH_2)
        return (const char *)words[file == PATH_2];
    char link[32];
    int saved_errno = errno;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", (int)words[file == FD_1 ? 0 : 4]);
    buffer[max_i64(readlink(link, buffer, PATH_MAX - 1), 0)] = '\0';
    errno = saved_errno;
    return buffer;
}

/* A fault can make the target fall back on these, where the machine's real tenants are. */
static bool is_the_machines_state(const char *path)
{
    static const char *const directories[] = {ADMINISTRATORS_DIRECTORY, COMMON_DIRECTORY};
    for (size_t i = 0; path && i < COUNT_OF(directories); i++) {
        size_t length = strlen(directories[i]);
        if (strncmp(path, directories[i], length) == 0 && strchr("/.", path[length]))
            return true;
    }
    return false;
}

/* The errno that the call fails with, or 0. */
static int error_for(const struct function *function, const long *words)
{
    char buffer[PATH_MAX];
    const char *path = file_of(function->file, words, buffer);
    if (is_the_machines_state(path))
        return ENOENT;
    return judge_fails(function->name, function->error, path) ? function->error : 0;
}

/* NULL for one that cannot fail. The test of coverage keeps the table whole. */
static const struct function *system_call(const long *words)
{
    bool wakes = words[0] == SYS_futex && (words[2] & FUTEX_CMD_MASK) == FUTEX_WAKE;
    bool listed = (size_t)words[0] < COUNT_OF(system_calls) && system_calls[words[0]].name;
    return listed && !wakes ? &system_calls[words[0]] : NULL;
}

/* Every register that can hold an argument, and some of the stack. Extra ones do no harm. */
#define PARAMETERS                                                                           \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k,  \
        long l, double x0, double x1, double x2, double x3, double x4, double x5, double x6, \
        double x7
#define WORDS a, b, c, d, e, f, g, h, i, j, k, l
#define ARGUMENTS WORDS, x0, x1, x2, x3, x4, x5, x6, x7

static long stand_in(size_t index, PARAMETERS)
{
    const long words[] = {WORDS};
    bool is_raw = index == INDEX_syscall;
    const struct function *function = is_raw ? system_call(words) : &functions[index];
    int error = function ? error_for(function, words + is_raw) : 0;
    if (!error)
        return reals[index](ARGUMENTS);
    if (function->failure == THE_ERRNO)
        return error;
    if (function->failure == AFTER_ALL)
        reals[index](ARGUMENTS);
    errno = error;
    return function->failure == ZERO ? 0 : -1;
}

#define DEFINE(name, ...)                         \
    static long stand_in_##name(PARAMETERS)       \
    {                                             \
        return stand_in(INDEX_##name, ARGUMENTS); \
    }
FALLIBLE(DEFINE)

#define ADDRESS(name, ...) stand_in_##name,
static long (*const stand_ins[])(PARAMETERS) = {FALLIBLE(ADDRESS)};

static void turn(uintptr_t slot, const char *name)
{
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        if (strcmp(name, functions[i].name) != 0)
            continue;
        reals[i] = (long (*)(long, ...))dlsym(RTLD_DEFAULT, name);
        if (mprotect((void *)(slot & -(uintptr_t)getpagesize()), 1, PROT_READ | PROT_WRITE) != 0)
            abort();
        *(void **)slot = (void *)stand_ins[i];
    }
}

static uintptr_t dynamic_value(const Elf64_Dyn *entry, Elf64_Sxword tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_ptr;
}

static void turn_all(const struct link_map *object, Elf64_Sxword table, Elf64_Sxword size)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(object->l_ld, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(object->l_ld, DT_STRTAB);
    const Elf64_Rela *rows = (const Elf64_Rela *)dynamic_value(object->l_ld, table);
    for (size_t i = 0; i < dynamic_value(object->l_ld, size) / sizeof *rows; i++)
        turn(object->l_addr + rows[i].r_offset,
             names + symbols[ELF64_R_SYM(rows[i].r_info)].st_name);
}

__attribute__((constructor)) static void start(void)
{
    const char *wanted = getenv("FAULT_TARGET");
    for (const struct link_map *object = _r_debug.r_map; wanted && object;
         object = object->l_next) {
        const char *path = object == _r_debug.r_map ? program_invocation_name : object->l_name;
        if (strcmp(basename(path), wanted) != 0)
            continue;
        turn_all(object, DT_RELA, DT_RELASZ);
        turn_all(object, DT_JMPREL, DT_PLTRELSZ);
        /* The dynamic section lies behind the code. */
        judge_start((struct target){object->l_addr, (uintptr_t)object->l_ld});
        return;
    }
}

// NOLINTEND(performance-no-int-to-ptr)

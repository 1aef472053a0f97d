#include "cli/run/library.h"

#include "cli/run/elf.h"
#include "config/share.h"
#include "config/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY_NAME "libtranche.so"

/* The loader splits LD_PRELOAD at these, with no way to escape them. */
#define SEPARATORS " :"

static bool locate(char path[PATH_MAX], struct error *error)
{
    char root[PATH_MAX];
    if (!realpath("/proc/self/exe", root))
        return fail(error, "cannot find " LIBRARY_NAME ": cannot resolve /proc/self/exe: %m");
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(root, '/');
        if (slash)
            *slash = '\0';
    }
    if (snprintf(path, PATH_MAX, "%s/lib/" LIBRARY_NAME, root) >= PATH_MAX)
        return fail(error, "the path of " LIBRARY_NAME " is too long; move Tranche");
    return true;
}

struct image {
    const char *start;
    size_t bytes;
    size_t constants_offset;
};

/* The constants are tried first, since most of what lies before them is code. */
static bool has_text(const struct image *image, const char *text)
{
    size_t offset = min_u64(image->constants_offset, image->bytes);
    return memmem(image->start + offset, image->bytes - offset, text, strlen(text) + 1) ||
           memmem(image->start, image->bytes, text, strlen(text) + 1);
}

/* Mapping it as code also finds a noexec mount or a security policy that would stop the loader. */
static bool check_contents(int fd, struct library *library, struct image image, struct error *error)
{
    const char *path = library->path;
    void *start = mmap(NULL, image.bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        return fail(error, "cannot load %s: %m; is its file system mounted noexec?", path);
    image.start = start;
    bool ours = has_text(&image, "cuGetProcAddress");
    library->shares_space = has_text(&image, "cuDevSmResourceSplitByCount");
    library->knows_jobs = has_text(&image, VARIABLE_JOB_SHARE);
    library->reads_shares = has_text(&image, SHARE_PATH);
    munmap(start, image.bytes);
    return ours || fail(error, "%s is some other library than Tranche's; " REINSTALL, path);
}

static bool check_loadable(int fd, struct library *library, struct error *error)
{
    const char *path = library->path;
    struct elf_file elf;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail(error, "cannot read %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a file; " REINSTALL, path);
    if (!elf_inspect(fd, &elf))
        return fail(error, "cannot read %s: %m", path);
    if (elf.kind == ELF_32_BIT || elf.kind == ELF_FOREIGN)
        return fail(error, "%s is built for another architecture; " REINSTALL, path);
    if (elf.kind == ELF_DAMAGED)
        return fail(error, "%s is truncated or damaged; " REINSTALL, path);
    if (elf.kind == ELF_NONE || !elf.shared || elf.interpreter[0])
        return fail(error, "%s is not a shared library; " REINSTALL, path);
    struct image image = {.bytes = (size_t)status.st_size,
                          .constants_offset = elf.constants_offset};
    return check_contents(fd, library, image, error);
}

bool library_find(struct library *library, struct error *error)
{
    const char *path = library->path;
    if (!locate(library->path, error))
        return false;
    if (strpbrk(path, SEPARATORS "$"))
        return fail(error,
                    "cannot preload %s: " VARIABLE_PRELOAD " cannot hold a space, a colon or '$'; "
                    "move bin/ and lib/ to a path without them",
                    path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, "cannot open %s: %m; lib/ must be readable and beside bin/", path);
    bool loadable = check_loadable(fd, library, error);
    close(fd);
    return loadable;
}

bool library_check_space(const struct library *library, struct error *error)
{
    return library->shares_space ||
           fail(error, "%s is of an older release, without --sms and --concurrent; " REINSTALL,
                library->path);
}

bool library_check_shares(const struct library *library, struct error *error)
{
    return library->reads_shares ||
           fail(error, "%s is of an older release, which ignores a container's share; " REINSTALL,
                library->path);
}

static bool next_entry(const char **rest, struct span *entry)
{
    if (!*rest)
        return false;
    *rest += strspn(*rest, SEPARATORS);
    *entry = (struct span){*rest, strcspn(*rest, SEPARATORS)};
    *rest += entry->length;
    return entry->length > 0;
}

static bool is_ours(struct span entry)
{
    return span_is(entry, LIBRARY_NAME) || span_take_suffix(&entry, "/" LIBRARY_NAME);
}

static bool lists(const char *preloads, struct span wanted)
{
    for (struct span entry; next_entry(&preloads, &entry);) {
        if (span_equals(entry, wanted))
            return true;
    }
    return false;
}

bool library_is_listed(const char *preloads)
{
    for (struct span entry; next_entry(&preloads, &entry);) {
        if (is_ours(entry))
            return true;
    }
    return false;
}

bool library_preload(const char *path, struct error *error)
{
    const char *others = getenv(VARIABLE_PRELOAD);
    char *list = calloc(strlen(path) + (others ? strlen(others) : 0) + sizeof ":", 1);
    if (!list)
        return fail(error, "cannot set " VARIABLE_PRELOAD ": %m");
    char *end = stpcpy(list, path);
    for (struct span entry; next_entry(&others, &entry);) {
        if (!is_ours(entry) && !lists(list, entry))
            end = mempcpy(stpcpy(end, ":"), entry.at, entry.length);
    }
    bool set = setenv(VARIABLE_PRELOAD, list, 1) == 0 ||
               fail(error, "cannot set " VARIABLE_PRELOAD ": %m");
    free(list);
    return set;
}

#include "cluster/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The mode is right from the start, so a maker that is killed leaves nobody locked out. */
static bool make_one(const char *path, mode_t mode)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode);
    }
    mode_t mask = umask(0);
    bool made = mkdir(path, mode) == 0 || errno == EEXIST;
    umask(mask);
    return made;
}

bool files_make_directory(const char *path, mode_t mode, struct error *error)
{
    char part[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof part)
        return fail(error, "the path of the directory %.64s... is too long", path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(part, path, end);
        part[end] = '\0';
        if (!make_one(part, end == length ? mode : 0755))
            return fail(error, "cannot make the directory %s: %m", part);
    }
    return true;
}

static bool is_in_place(const char *path, const char *contents, size_t bytes, mode_t mode)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    bool same = fstat(fd, &status) == 0 && status.st_mode == (S_IFREG | mode) &&
                status.st_uid == geteuid() && (size_t)status.st_size == bytes;
    for (size_t at = 0; same && at < bytes;) {
        char piece[16384];
        ssize_t got = read(fd, piece, sizeof piece);
        same =
            got > 0 && (size_t)got <= bytes - at && memcmp(piece, contents + at, (size_t)got) == 0;
        at += (size_t)got;
    }
    close(fd);
    return same;
}

static bool write_all(int fd, const char *contents, size_t bytes)
{
    while (bytes > 0) {
        ssize_t wrote = write(fd, contents, bytes);
        if (wrote < 0 && errno == EINTR)
            continue;
        if (wrote < 0)
            return false;
        contents += wrote;
        bytes -= (size_t)wrote;
    }
    return true;
}

bool files_replace(const char *path, const void *contents, size_t bytes, mode_t mode,
                   struct error *error)
{
    if (is_in_place(path, contents, bytes, mode))
        return true;
    /* With no suffix, a draft is no spec to a container engine. */
    char draft[PATH_MAX + 32];
    const char *slash = strrchr(path, '/');
    (void)snprintf(draft, sizeof draft, "%.*s.tranche-draft-XXXXXX",
                   slash ? (int)(slash + 1 - path) : 0, path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail(error, "cannot write %s: %m", path);
    /* Closed before it gets its name: a program that is open for writing cannot be run. */
    bool written = write_all(fd, contents, bytes) && fchmod(fd, mode) == 0;
    if (close(fd) == 0 && written && rename(draft, path) == 0)
        return true;
    fail(error, "cannot write %s: %m", path);
    unlink(draft);
    return false;
}

bool files_copy(const char *from, const char *to, mode_t mode, struct error *error)
{
    int fd = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, "cannot read %s: %m", from);
    struct stat status = {0};
    void *contents = fstat(fd, &status) == 0
                         ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                         : MAP_FAILED;
    bool copied = contents == MAP_FAILED
                      ? fail(error, "cannot read %s: %m", from)
                      : files_replace(to, contents, (size_t)status.st_size, mode, error);
    if (contents != MAP_FAILED)
        munmap(contents, (size_t)status.st_size);
    close(fd);
    return copied;
}

#include "config/trust.h"

#include "config/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USUAL_OVERFLOW_UID 65534

/* Reads the first numbers of a small file, and leaves those that it lacks. */
static void read_numbers(const char *path, uint64_t *numbers, size_t count)
{
    char text[64] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    const char *at = read(fd, text, sizeof text - 1) > 0 ? text : "";
    close(fd);
    for (size_t i = 0; i < count && is_digit(*(at += strspn(at, " \t"))); i++) {
        for (numbers[i] = 0; is_digit(*at); at++)
            numbers[i] = (numbers[i] * 10) + (uint64_t)(*at - '0');
    }
}

/* A user namespace shows an owner from outside it, such as the host's root, as the overflow uid. */
static bool may_be_root(uid_t owner)
{
    uint64_t first_range[3] = {0, 0, UINT32_MAX};
    uint64_t overflow_uid = USUAL_OVERFLOW_UID;
    if (owner == 0)
        return true;
    read_numbers("/proc/self/uid_map", first_range, 3);
    read_numbers("/proc/sys/kernel/overflowuid", &overflow_uid, 1);
    return first_range[2] != UINT32_MAX && owner == overflow_uid;
}

static bool check_mode(const char *path, const struct stat *status, struct error *error)
{
    return !(status->st_mode & (S_IWGRP | S_IWOTH)) ||
           fail(error,
                "%s may be written by %s (mode %o), so its limits cannot be trusted; run "
                "'chmod go-w %s' as root",
                path, status->st_mode & S_IWOTH ? "every user" : "its group",
                status->st_mode & 07777, path);
}

static bool check_owner(const char *path, const struct stat *status, struct error *error)
{
    return may_be_root(status->st_uid) ||
           fail(error,
                "%s belongs to uid %u, so its limits cannot be trusted; run "
                "'chown root %s' as root",
                path, status->st_uid, path);
}

static bool check_directory(const char *path, struct error *error)
{
    char directory[PATH_MAX];
    struct stat status = {0};
    (void)snprintf(directory, sizeof directory, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (syscall(SYS_newfstatat, AT_FDCWD, directory, &status, 0) != 0)
        return fail(error, "cannot tell who may write %s: %m", directory);
    return check_mode(directory, &status, error) && check_owner(directory, &status, error);
}

static bool is_read_only(int fd)
{
    struct statfs system = {0};
    return syscall(SYS_fstatfs, fd, &system) == 0 && (system.f_flags & ST_RDONLY);
}

bool trust_check(const char *path, int fd, const struct stat *status, struct error *error)
{
    return check_mode(path, status, error) &&
           (is_read_only(fd) || (check_owner(path, status, error) && check_directory(path, error)));
}

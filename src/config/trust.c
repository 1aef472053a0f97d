#include "config/trust.h"

#include "base/units.h"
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
#define UID_MAP "/proc/self/uid_map"

enum {
    MOST_RANGES = 8 /* that are read of the map */
};

/* The columns of the map. */
enum {
    RANGE_INSIDE,
    RANGE_OUTSIDE,
    RANGE_LENGTH,
    RANGE_COLUMNS
};

/* Reads the first numbers of a small file, and leaves those that it lacks. */
static void read_numbers(const char *path, uint64_t *numbers, size_t count)
{
    char text[512] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    const char *at = read(fd, text, sizeof text - 1) > 0 ? text : "";
    close(fd);
    for (size_t i = 0; i < count && is_digit(*(at += strspn(at, " \t\n"))); i++) {
        for (numbers[i] = 0; is_digit(*at); at++)
            numbers[i] = (numbers[i] * 10) + (uint64_t)(*at - '0');
    }
}

/* A user namespace shows an owner from outside it, such as the host's root, as the overflow uid. */
static bool is_from_outside(uid_t owner)
{
    uint64_t first_range[RANGE_COLUMNS] = {[RANGE_LENGTH] = UINT32_MAX};
    uint64_t overflow_uid = USUAL_OVERFLOW_UID;
    if (owner == 0)
        return false;
    read_numbers(UID_MAP, first_range, RANGE_COLUMNS);
    read_numbers("/proc/sys/kernel/overflowuid", &overflow_uid, 1);
    return first_range[RANGE_LENGTH] != UINT32_MAX && owner == overflow_uid;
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
    return status->st_uid == 0 || is_from_outside(status->st_uid) ||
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

uid_t trust_uid_for(const char *path, uid_t uid)
{
    struct stat status = {0};
    uint64_t map[MOST_RANGES * RANGE_COLUMNS] = {0};
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0 || !is_from_outside(status.st_uid))
        return uid;
    read_numbers(UID_MAP, map, COUNT_OF(map));
    for (size_t i = 0; i < MOST_RANGES; i++) {
        const uint64_t *range = &map[i * RANGE_COLUMNS];
        if (uid >= range[RANGE_INSIDE] && uid - range[RANGE_INSIDE] < range[RANGE_LENGTH])
            return (uid_t)(range[RANGE_OUTSIDE] + uid - range[RANGE_INSIDE]);
    }
    return uid;
}

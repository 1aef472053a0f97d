#include "cli/concurrent/daemon/home.h"

#include "base/clock.h"
#include "base/fd_link.h"
#include "base/hash.h"
#include "ledger/directory.h"
#include "ledger/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOCK_NAME "lock"
#define RETRY_NS (5 * MILLISECOND_NS)
/* Longer than a stop in which every step runs out of patience. */
#define PATIENCE_NS (40 * SECOND_NS)

enum {
    MOST_OPEN_FOLDERS = 4
};

static uint64_t hash_of(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = hash_u64(hash + (unsigned char)*text);
    return hash;
}

/* Every spelling of the state directory must lead to one daemon. */
static bool locate(struct home *home, struct error *error)
{
    char real[PATH_MAX];
    if (!directory_make(home->state_dir, error))
        return false;
    if (!realpath(home->state_dir, real))
        return fail(error, "cannot resolve the state directory %s: %m", home->state_dir);
    if (snprintf(home->path, sizeof home->path, "%s/%u.mps", real, geteuid()) >= HOME_PATH_BYTES)
        (void)snprintf(home->path, sizeof home->path, "/tmp/tranche-%016llx.%u.mps",
                       (unsigned long long)hash_of(real), geteuid());
    (void)snprintf(home->pipes, sizeof home->pipes, "%s/pipe", home->path);
    return true;
}

static bool unusable(const struct home *home, struct error *error)
{
    return fail(error,
                "cannot use %s for the MPS daemon: %m; fix that, or set TRANCHE_STATE_DIR to "
                "another directory",
                home->path);
}

static bool make_folders(struct home *home)
{
    struct stat lock = {0};
    if (!file_stat(home->lock_fd, &lock))
        return false;
    (void)snprintf(home->logs, sizeof home->logs, "%s/log.%llu", home->path,
                   (unsigned long long)lock.st_ino);
    return (mkdir(home->pipes, S_IRWXU) == 0 || errno == EEXIST) &&
           (mkdir(home->logs, S_IRWXU) == 0 || errno == EEXIST);
}

/* A stop may free the name at any time, for anybody to take. So the lock is opened in the very
 * directory that was checked, which then stays for as long as the lock has its name. */
static bool open_lock(struct home *home, struct error *error)
{
    struct stat status = {0};
    if (!file_stat(home->directory_fd, &status) || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return fail(error,
                    "%s is not a private directory of yours, so the MPS daemon cannot live there; "
                    "remove it, or set TRANCHE_STATE_DIR to another directory",
                    home->path);
    home->lock_fd = openat(home->directory_fd, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                           S_IRUSR | S_IWUSR);
    home->is_open = home->lock_fd >= 0;
    return home->is_open || errno == ENOENT || unusable(home, error);
}

/* Succeeds with the home still closed if it lost a race with a stop. */
static bool try_open(struct home *home, enum home_lock lock, struct error *error)
{
    if (mkdir(home->path, S_IRWXU) != 0 && errno != EEXIST)
        return unusable(home, error);
    home->directory_fd = open(home->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (home->directory_fd < 0)
        return errno == ENOENT || unusable(home, error);
    bool usable = open_lock(home, error);
    if (!home->is_open) {
        close(home->directory_fd);
        return usable;
    }
    if (!file_lock(home->lock_fd, (int)lock, lock == HOME_CHANGING ? F_WRLCK : F_RDLCK) ||
        home_is_removed(home)) {
        home_close(home);
        return true;
    }
    return make_folders(home) || unusable(home, error);
}

bool home_open(struct home *home, enum home_lock lock, struct error *error)
{
    if (!locate(home, error))
        return false;
    for (int64_t end_ns = clock_now_ns() + PATIENCE_NS; clock_now_ns() < end_ns;) {
        if (!try_open(home, lock, error))
            return false;
        if (home->is_open)
            return true;
        clock_sleep_ns(RETRY_NS);
    }
    return fail(error,
                "another process is stuck starting or stopping the MPS daemon in %s; continue or "
                "end it, and try again",
                home->path);
}

void home_close(struct home *home)
{
    if (home->is_open) {
        close(home->lock_fd);
        close(home->directory_fd);
    }
    home->is_open = false;
}

bool home_begin_change(const struct home *home)
{
    int64_t end_ns = clock_now_ns() + PATIENCE_NS;
    while (!file_lock(home->lock_fd, HOME_CHANGING, F_WRLCK)) {
        if (clock_now_ns() > end_ns)
            return false;
        clock_sleep_ns(RETRY_NS);
    }
    return true;
}

void home_unlock(const struct home *home, enum home_lock lock)
{
    file_lock(home->lock_fd, (int)lock, F_UNLCK);
}

bool home_is(const struct home *home, enum home_lock lock)
{
    return file_is_locked(home->lock_fd, (int)lock, F_RDLCK);
}

static uint64_t own_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

bool home_keep(const struct home *home)
{
    uint64_t ours = own_namespace();
    return pwrite(home->lock_fd, &ours, sizeof ours, 0) == (ssize_t)sizeof ours &&
           file_lock(home->lock_fd, HOME_KEPT, F_RDLCK);
}

bool home_check_namespace(const struct home *home, struct error *error)
{
    uint64_t theirs = 0;
    return !home_is(home, HOME_KEPT) || !file_read(home->lock_fd, &theirs, sizeof theirs, 0) ||
           theirs == own_namespace() ||
           fail(error, "your MPS daemon runs in another PID namespace, such as another container; "
                       "start concurrent tenants in the same one, or leave out --concurrent");
}

bool home_is_removed(const struct home *home)
{
    struct stat status = {0};
    return file_stat(home->lock_fd, &status) && status.st_nlink == 0;
}

static int remove_unless_lock(const char *path, const struct stat *status, int kind,
                              struct FTW *place)
{
    (void)status;
    (void)kind;
    if (place->level > 1 || (place->level == 1 && strcmp(path + place->base, LOCK_NAME) != 0))
        (void)remove(path);
    return 0;
}

/* If the home was moved, its path may lead to somebody else's files. */
void home_remove(const struct home *home)
{
    char ours[sizeof(struct fd_link) + sizeof "/."];
    if (home_is_removed(home))
        return;
    (void)snprintf(ours, sizeof ours, "%s/.", fd_link(home->directory_fd).text);
    nftw(ours, remove_unless_lock, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    unlinkat(home->directory_fd, LOCK_NAME, 0);
    rmdir(home->path);
}

#include "ledger/directory.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/state_paths.h"
#include "base/vgpu_paths.h"
#include "ledger/beacon.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SAMPLE_ONE_IN = 16
};

/* Root made it, or any user could move everybody's state. */
static bool is_vgpu_node(void)
{
    struct stat status = {0};
    int fd = file_open(VGPU_LOCK_DIRECTORY, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return false;
    bool is_roots = file_stat(fd, &status) && status.st_uid == 0;
    close(fd);
    fd = is_roots ? file_open(VGPU_STATE_DIRECTORY, O_PATH | O_DIRECTORY) : -1;
    if (fd >= 0)
        close(fd);
    return fd >= 0 && access(VGPU_STATE_DIRECTORY, W_OK) == 0;
}

const char *ledger_directory(const char *chosen)
{
    if (chosen)
        return chosen;
    if (access(ADMINISTRATORS_DIRECTORY, F_OK) == 0)
        return ADMINISTRATORS_DIRECTORY;
    return access(COMMON_DIRECTORY, F_OK) != 0 && is_vgpu_node() ? VGPU_STATE_DIRECTORY
                                                                 : COMMON_DIRECTORY;
}

/* It appears with its mode already set: a maker that died halfway would lock other users out. */
static bool make_common(const char *directory)
{
    char draft[sizeof VGPU_STATE_DIRECTORY + sizeof VGPU_OWN_STATE_DIRECTORY + 32];
    (void)snprintf(draft, sizeof draft, "%s.%d-%llx", directory, getpid(),
                   (unsigned long long)clock_now_ns());
    if (mkdir(draft, 0700) != 0)
        return false;
    if (chmod(draft, 01777) == 0 &&
        syscall(SYS_renameat2, AT_FDCWD, draft, AT_FDCWD, directory, RENAME_NOREPLACE) == 0)
        return true;
    rmdir(draft);
    /* Either we lost a race, or the file system cannot rename without replacing. */
    return mkdir(directory, 0700) == 0 ? chmod(directory, 01777) == 0 : errno == EEXIST;
}

static bool make_with_parents(const char *directory)
{
    char path[PATH_MAX];
    size_t length = strlen(directory);
    if (length >= sizeof path) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (size_t end = 1; end <= length; end++) {
        if (directory[end] != '/' && end < length)
            continue;
        memcpy(path, directory, end);
        path[end] = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

bool directory_make(const char *directory, struct error *error)
{
    if (access(directory, F_OK) == 0)
        return true;
    bool is_common = strcmp(directory, COMMON_DIRECTORY) == 0 ||
                     strcmp(directory, ADMINISTRATORS_DIRECTORY) == 0 ||
                     strcmp(directory, VGPU_STATE_DIRECTORY) == 0 ||
                     strcmp(directory, VGPU_OWN_STATE_DIRECTORY) == 0;
    if (is_common ? make_common(directory) : make_with_parents(directory))
        return true;
    return fail(error,
                "cannot make the state directory %s: %m; set TRANCHE_STATE_DIR to a writable one",
                directory);
}

/* A file system that sets no limit gives a total of zero. */
bool directory_check_room(const char *directory, struct error *error)
{
    struct statfs room = {0};
    if (syscall(SYS_statfs, directory, &room) != 0)
        return true;
    bool lacks_bytes = room.f_blocks && room.f_bavail * (uint64_t)room.f_bsize < RECORD_FILE_BYTES;
    /* A new file has two names for a moment, and tmpfs counts each. */
    bool lacks_files = room.f_files && room.f_ffree < 2;
    return (!lacks_bytes && !lacks_files) ||
           fail(error, "the disk of %s has run out of %s, so no new tenant can start; free some",
                directory, lacks_bytes ? "space" : "inodes");
}

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length > strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static bool is_board(const char *name)
{
    return strncmp(name, BOARD_PREFIX, strlen(BOARD_PREFIX)) == 0 && ends_with(name, BOARD_SUFFIX);
}

static void remove_own(const char *path)
{
    int fd = file_open(path, O_RDWR);
    if (fd >= 0) {
        file_remove_if_ended(fd, path);
        close(fd);
    }
}

/* Returns whether it was one of ours that has ended. */
static bool sweep_file(int directory_fd, const char *path, record_visitor visit, void *data)
{
    int fd = file_open_within(directory_fd, strrchr(path, '/') + 1, O_RDONLY);
    if (fd < 0) {
        if (visit && errno != ENOENT)
            visit(path, -1, data);
        return false;
    }
    bool ended = false;
    struct stat status = {0};
    if (!file_stat(fd, &status)) {
        if (visit)
            visit(path, -1, data);
    } else if (S_ISREG(status.st_mode)) {
        if (file_is_locked(fd, RECORD_LEASE_BYTE, F_RDLCK)) {
            if (visit)
                visit(path, fd, data);
        } else if (status.st_uid == geteuid()) {
            remove_own(path);
            ended = true;
        }
    }
    close(fd);
    return ended;
}

enum reach {
    REACH_SUFFIX, /* only the files with the suffix */
    REACH_ALL,    /* also ended files of other kinds */
    REACH_SAMPLE  /* the same, but after a run of live files only a few, until one has ended */
};

/* Visits the live files with that suffix, and removes ended ones. */
static bool sweep(const char *directory, const char *suffix, enum reach reach, record_visitor visit,
                  void *data, struct error *error)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return errno == ENOENT || fail(error,
                                       "cannot read the state directory %s: %m; fix that, or set "
                                       "TRANCHE_STATE_DIR to another",
                                       directory);

    bool tidy_all = reach != REACH_SUFFIX;
    unsigned live_run = 0;
    uint64_t seed = (uint64_t)clock_now_ns();
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing));) {
        if (reach == REACH_SAMPLE && live_run >= SAMPLE_ONE_IN && hash_u64(seed++) % SAMPLE_ONE_IN)
            continue;
        /* The directory may be one that holds other things, and only our files start with a uid. */
        size_t digits = strspn(entry->d_name, "0123456789");
        bool wanted = ends_with(entry->d_name, suffix);
        bool tidied = tidy_all && (ends_with(entry->d_name, DRAFT_SUFFIX) ||
                                   ends_with(entry->d_name, TICKET_SUFFIX) ||
                                   ends_with(entry->d_name, CEILING_SUFFIX));
        bool ours = digits > 0 && entry->d_name[digits] == '.' && (wanted || tidied);
        char path[PATH_MAX];
        if ((ours || (tidy_all && is_board(entry->d_name))) &&
            snprintf(path, sizeof path, "%s/%s", directory, entry->d_name) < (int)sizeof path)
            live_run =
                sweep_file(dirfd(listing), path, wanted ? visit : NULL, data) ? 0 : live_run + 1;
    }
    bool whole = errno == 0 || fail(error, "cannot read the state directory %s: %m", directory);
    closedir(listing);
    beacon_relight();
    return whole;
}

/* A record that has the same file in /run/tranche is no stray: one is a mount of the other. */
static void count_stray(const char *path, int fd, void *count)
{
    char twin_path[sizeof ADMINISTRATORS_DIRECTORY + NAME_MAX + 1];
    struct stat record = {0};
    struct stat twin = {0};
    if (fd < 0 || !file_stat(fd, &record))
        return;
    (void)snprintf(twin_path, sizeof twin_path, ADMINISTRATORS_DIRECTORY "%s", strrchr(path, '/'));
    int twin_fd = file_open(twin_path, O_RDONLY);
    if (twin_fd >= 0) {
        file_stat(twin_fd, &twin);
        close(twin_fd);
    }
    *(unsigned *)count += twin.st_dev != record.st_dev || twin.st_ino != record.st_ino;
}

/* /run/tranche may have been made while tenants ran. One look for each process is enough. */
static void warn_of_strays(const char *directory)
{
    static atomic_flag looked = ATOMIC_FLAG_INIT;
    if (strcmp(directory, ADMINISTRATORS_DIRECTORY) != 0 || atomic_flag_test_and_set(&looked))
        return;
    unsigned count = 0;
    struct error ignored;
    sweep(COMMON_DIRECTORY, RECORD_SUFFIX, REACH_SUFFIX, count_stray, &count, &ignored);
    if (count)
        log_line(LOG_WARN,
                 "%u %s in " COMMON_DIRECTORY ", and tenants in " ADMINISTRATORS_DIRECTORY
                 " share no limits or turns with any there; to see or change them, set "
                 "TRANCHE_STATE_DIR=" COMMON_DIRECTORY,
                 count, count == 1 ? "tenant still runs" : "tenants still run");
}

bool directory_sweep(const char *directory, record_visitor visit, void *data, struct error *error)
{
    warn_of_strays(directory);
    return sweep(directory, RECORD_SUFFIX, REACH_ALL, visit, data, error);
}

bool directory_tidy(const char *directory, struct error *error)
{
    warn_of_strays(directory);
    return sweep(directory, RECORD_SUFFIX, REACH_SAMPLE, NULL, NULL, error);
}

bool directory_sweep_ceilings(const char *directory, record_visitor visit, void *data,
                              struct error *error)
{
    return sweep(directory, CEILING_SUFFIX, REACH_SUFFIX, visit, data, error);
}

bool directory_sweep_tickets(const char *directory, record_visitor visit, void *data,
                             struct error *error)
{
    return sweep(directory, TICKET_SUFFIX, REACH_SUFFIX, visit, data, error);
}

#include "ledger/removed.h"

#include "base/fd_link.h"
#include "base/log.h"
#include "base/state_paths.h"
#include "ledger/clearance.h"
#include "ledger/file.h"
#include "ledger/filing.h"
#include "ledger/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DELETED " (deleted)"

enum {
    /* In /proc/PID/fd, a descriptor's place follows those of "." and "..". */
    FIRST_LEASE_PLACE = FILE_FIRST_FD + 2,
    LISTING_BYTES = 4096 /* about 170 descriptors */
};

struct place {
    uint64_t device;
    char path[PATH_MAX]; /* as the kernel spells it, with a slash at the end */
};

/* Its buffers are too large for a stack that the program may have made small. */
struct search {
    record_visitor visit;
    void *data;
    bool is_clear; /* it has met no removed record, and missed nothing that it was allowed to see */
    size_t place_count;
    struct place places[2];
    char target[PATH_MAX];
    _Alignas(struct dirent64) char listing[LISTING_BYTES];
    size_t seen_count;
    uint64_t *seen_inodes;
};

/* After a call that failed. Processes end, close their files, and belong to other users. */
static void note_failure(struct search *search)
{
    search->is_clear &= errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM;
}

static size_t read_link(int directory_fd, const char *link, char target[PATH_MAX])
{
    size_t length =
        (size_t)max_i64(syscall(SYS_readlinkat, directory_fd, link, target, PATH_MAX - 1), 0);
    target[length] = '\0';
    return length;
}

/* Opens the nearest directory around `path` that still exists, and cuts the path short at it. */
static int open_nearest(char *path)
{
    for (size_t end = strlen(path);; path[--end] = '\0') {
        if (end > 0 && path[end - 1] != '/')
            continue;
        int fd = open(end > 0 ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0 || end == 0)
            return fd;
    }
}

static void add_place(struct search *search, const char *directory)
{
    struct place *place = &search->places[search->place_count];
    struct stat status = {0};
    if (snprintf(search->target, PATH_MAX, "%s/", directory) >= PATH_MAX)
        return;
    int fd = open_nearest(search->target);
    if (fd < 0)
        return;
    size_t length = file_stat(fd, &status) ? read_link(fd, fd_link(fd).text, place->path) : 0;
    close(fd);
    const char *gone = directory + min_u64(strlen(search->target), strlen(directory));
    if (length == 0 || length + strlen(gone) + 2 >= PATH_MAX)
        return;
    (void)snprintf(search->target, PATH_MAX, "/%s/", gone);
    for (const char *at = search->target; *at; at++) {
        if (*at != '/' || place->path[length - 1] != '/')
            place->path[length++] = *at;
    }
    place->path[length] = '\0';
    place->device = status.st_dev;
    search->place_count++;
}

static const struct place *place_of(const struct search *search, const char *path)
{
    size_t bytes = (size_t)(strrchr(path, '/') + 1 - path);
    for (size_t i = 0; i < search->place_count; i++) {
        const struct place *place = &search->places[i];
        if (strlen(place->path) == bytes && memcmp(place->path, path, bytes) == 0)
            return place;
    }
    return NULL;
}

/* Leaves the path that the file had. */
static bool names_removed_record(char *target, size_t length)
{
    if (target[0] != '/' || length <= strlen(DELETED) ||
        strcmp(target + length - strlen(DELETED), DELETED) != 0)
        return false;
    target[length - strlen(DELETED)] = '\0';
    const char *suffix = strrchr(target, '.');
    return suffix && (strcmp(suffix, RECORD_SUFFIX) == 0 || strcmp(suffix, CEILING_SUFFIX) == 0);
}

static bool is_new(struct search *search, uint64_t inode)
{
    for (size_t i = 0; i < search->seen_count; i++) {
        if (search->seen_inodes[i] == inode)
            return false;
    }
    uint64_t *grown = realloc(search->seen_inodes, (search->seen_count + 1) * sizeof *grown);
    if (grown) {
        search->seen_inodes = grown;
        grown[search->seen_count++] = inode;
    }
    return true;
}

/* The holder may have put anything under the number by now, so it is looked at before it is opened.
 * A watcher keeps records too, also ended ones. Files elsewhere are not touched at all, since their
 * file system may not answer. */
static void visit_descriptor(struct search *search, int descriptors_fd, const char *number)
{
    struct stat status = {0};
    const struct place *place = place_of(search, search->target);
    if (!place)
        return;
    search->is_clear = false;
    int handle = openat(descriptors_fd, number, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return;
    bool is_record = file_stat(handle, &status) && S_ISREG(status.st_mode) &&
                     status.st_nlink == 0 && status.st_dev == place->device &&
                     is_new(search, status.st_ino);
    int fd = is_record ? open(fd_link(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    close(handle);
    if (fd < 0)
        return;
    /* In this order, since the mark is made before any latecomer can have the lease. */
    if (file_is_locked(fd, RECORD_LEASE_BYTE, F_RDLCK) && file_stat(fd, &status) &&
        !(status.st_mode & FILE_ENDED))
        search->visit(search->target, fd, search->data);
    close(fd);
}

/* One read bounds the cost of a server with very many descriptors. */
static void search_process(struct search *search, int proc_fd, const char *pid)
{
    char path[NAME_MAX + sizeof "/fd"];
    (void)snprintf(path, sizeof path, "%s/fd", pid);
    int fd = openat(proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        note_failure(search);
        return;
    }
    syscall(SYS_lseek, fd, (off_t)FIRST_LEASE_PLACE, SEEK_SET);
    long bytes = syscall(SYS_getdents64, fd, search->listing, sizeof search->listing);
    if (bytes < 0)
        note_failure(search);
    for (long at = 0; at < bytes;) {
        const char *number = search->listing + at + offsetof(struct dirent64, d_name);
        unsigned short step = 0;
        memcpy(&step, search->listing + at + offsetof(struct dirent64, d_reclen), sizeof step);
        size_t length = read_link(fd, number, search->target);
        if (length == 0)
            note_failure(search);
        else if (names_removed_record(search->target, length))
            visit_descriptor(search, fd, number);
        at += step;
    }
    close(fd);
}

bool removed_visit(const char *directory, record_visitor visit, void *data)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return false;
    add_place(search, directory);
    search->is_clear = search->place_count > 0;
    /* Those who come after the removal of the one are sent to the other. */
    if (strcmp(directory, COMMON_DIRECTORY) == 0)
        add_place(search, ADMINISTRATORS_DIRECTORY);
    DIR *processes = opendir("/proc");
    if (processes) {
        search->visit = visit;
        search->data = data;
        for (const struct dirent *entry; (errno = 0, entry = readdir(processes));) {
            if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
                search_process(search, dirfd(processes), entry->d_name);
        }
        search->is_clear &= errno == 0;
        closedir(processes);
        free(search->seen_inodes);
    }
    bool is_clear = processes && search->is_clear;
    free(search);
    return is_clear;
}

static bool is_own(int fd)
{
    struct stat status = {0};
    return file_stat(fd, &status) && status.st_uid == geteuid();
}

static bool is_filed_as(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    const char *rest = slash ? filing_match(slash + 1, name) : NULL;
    return rest && !*rest;
}

struct joiner {
    const char *directory;
    const char *name;
    char *path;
    int fd;
};

static void join_namesake(const char *path, int fd, void *data)
{
    struct joiner *joiner = data;
    if (joiner->fd >= 0 || !is_filed_as(path, joiner->name) || !is_own(fd))
        return;
    joiner->fd = open(fd_link(fd).text, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (joiner->fd < 0)
        return;
    if (file_lock(joiner->fd, RECORD_LEASE_BYTE, F_RDLCK)) {
        memcpy(joiner->path, path, strlen(path) + 1);
    } else {
        close(joiner->fd);
        joiner->fd = -1;
    }
}

static bool search_for_namesake(void *data)
{
    return removed_visit(((const struct joiner *)data)->directory, join_namesake, data);
}

/* Whoever made it has searched. */
static bool has_new_record(void *data)
{
    const struct joiner *joiner = data;
    int fd = file_open(joiner->path, O_RDONLY);
    if (fd < 0)
        return false;
    bool is_live = is_own(fd) && file_is_locked(fd, RECORD_LEASE_BYTE, F_RDLCK);
    close(fd);
    return is_live;
}

int removed_join(const char *directory, const char *name, char path[PATH_MAX])
{
    struct joiner joiner = {.directory = directory, .name = name, .fd = -1};
    joiner.path = path;
    clearance_seek(directory, &(struct seeker){search_for_namesake, has_new_record, &joiner});
    return joiner.fd;
}

int removed_open_inherited(const char *name, int access)
{
    for (int fd = FILE_FIRST_FD; fd <= FILE_LAST_FD; fd++) {
        struct stat status = {0};
        struct record_header header;
        if (file_stat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
            status.st_nlink == 0 && status.st_size >= (off_t)sizeof(struct record) &&
            file_read(fd, &header, sizeof header, 0) &&
            memcmp(header.magic, RECORD_MAGIC, sizeof header.magic) == 0 &&
            strncmp(header.name, name, sizeof header.name) == 0)
            return open(fd_link(fd).text, access | O_CLOEXEC);
    }
    return -1;
}

void removed_warn(const char *path)
{
    log_line(
        LOG_WARN,
        "warning: %s was removed while in use. Its limits hold, but admission no longer counts "
        "what it was promised; keep cleaners away from the state directory",
        path);
}

void ledger_warn_if_removed(const struct ledger *ledger)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct stat status = {0};
    if (file_stat(ledger->lease_fd, &status) && status.st_nlink == 0 &&
        file_is_record(ledger->lease_fd, ledger) && !atomic_flag_test_and_set(&warned))
        removed_warn(ledger->path);
}

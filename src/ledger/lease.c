/* Creating, joining and leaving a tenant. */
#include "base/clock.h"
#include "base/hash.h"
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/filing.h"
#include "ledger/glance.h"
#include "ledger/record.h"
#include "ledger/removed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RETRY_NS (200 * MICROSECOND_NS)
/* A process that was stopped while it removed an ended record is overruled after this long. */
#define OVERRULE_NS (400 * MILLISECOND_NS)
#define GIVE_UP_NS (2 * SECOND_NS)
/* The rest of a longer try is time for which we were stopped, or had no core. */
#define LONGEST_TRY_NS (100 * MILLISECOND_NS)

enum outcome {
    LEASED,
    ABSENT,
    AGAIN, /* lost a race */
    FAILED
};

static enum outcome unusable(const char *path, struct error *error)
{
    fail(error, "cannot use %s: %m; fix that, or set TRANCHE_STATE_DIR to a writable directory",
         path);
    return FAILED;
}

/* Takes over `fd`, which holds the lease. The mapping keeps the lease alive too, even if the
 * program closes the descriptor. */
static enum outcome adopt(struct ledger *ledger, int fd, struct error *error)
{
    struct stat status = {0};
    struct record_header header = {0};
    ledger->lease_fd = file_move_up(fd, true);
    if (ledger->lease_fd < 0)
        return unusable(ledger->path, error);

    if (!file_stat(ledger->lease_fd, &status) ||
        pread(ledger->lease_fd, &header, sizeof header, 0) < 0) {
        unusable(ledger->path, error);
    } else if (record_check(&header, status.st_size, ledger->path, error)) {
        void *record =
            mmap(NULL, RECORD_FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, ledger->lease_fd, 0);
        if (record != MAP_FAILED) {
            ledger->record = record;
            ledger->annex = record_has_annex(&header) ? (void *)(ledger->record + 1) : NULL;
            ledger->device = status.st_dev;
            ledger->inode = status.st_ino;
            return LEASED;
        }
        unusable(ledger->path, error);
    }
    close(ledger->lease_fd);
    ledger->lease_fd = -1;
    return FAILED;
}

bool ledger_next_inherited(int *position, struct tenant_spec *spec)
{
    while (FILE_FIRST_FD + *position <= FILE_LAST_FD) {
        int fd = FILE_FIRST_FD + (*position)++;
        struct stat status = {0};
        struct record_header header = {0};
        struct error ignored;
        if (file_stat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
            status.st_size >= (off_t)sizeof(struct record) &&
            pread(fd, &header, sizeof header, 0) > 0 &&
            record_check(&header, status.st_size, "", &ignored)) {
            *spec = record_spec(&header);
            return true;
        }
    }
    return false;
}

static enum outcome take_lease(int fd, const char *path, bool overrule, struct error *error)
{
    struct stat status = {0};
    if (!file_stat(fd, &status))
        return unusable(path, error);
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
        fail(error, "%s is not a file of yours; choose another name or state directory", path);
        return FAILED;
    }
    if (file_remove_if_ended(fd, path))
        return ABSENT;
    if (file_lock(fd, RECORD_LEASE_BYTE, F_RDLCK))
        return file_stat(fd, &status) && status.st_nlink > 0 ? LEASED : AGAIN;
    if (errno != EAGAIN && errno != EACCES)
        return unusable(path, error);
    if (overrule && file_stat(fd, &status) && status.st_nlink > 0)
        unlink(path);
    return AGAIN;
}

static enum outcome join_by_path(struct ledger *ledger, bool overrule, struct error *error)
{
    int fd = file_open(ledger->path, O_RDWR);
    if (fd < 0)
        return errno == ENOENT ? ABSENT : unusable(ledger->path, error);
    enum outcome outcome = take_lease(fd, ledger->path, overrule, error);
    if (outcome == LEASED)
        return adopt(ledger, fd, error);
    close(fd);
    return outcome;
}

static enum outcome join(struct ledger *ledger, const char *name, bool overrule,
                         struct error *error)
{
    int fd = removed_open_inherited(name, O_RDWR);
    if (fd < 0)
        return join_by_path(ledger, overrule, error);
    if (file_lock(fd, RECORD_LEASE_BYTE, F_RDLCK))
        return adopt(ledger, fd, error);
    unusable(ledger->path, error);
    close(fd);
    return FAILED;
}

/* A new record would be a second allowance. */
static enum outcome join_removed(struct ledger *ledger, const char *directory, const char *name,
                                 enum ledger_mode mode, struct error *error)
{
    struct error ignored; /* making the record fails for the same reason */
    if (mode == LEDGER_JOIN_OR_CREATE)
        directory_make(directory, &ignored);
    int fd = removed_join(directory, name, ledger->path);
    /* Another process may have made the record while we searched. */
    if (fd < 0)
        return join_by_path(ledger, false, error);
    enum outcome outcome = adopt(ledger, fd, error);
    ledger_warn_if_removed(ledger);
    return outcome;
}

static void write_job(struct record_header *header, const char *directory,
                      const struct tenant_spec *spec)
{
    struct glance parent;
    struct error ignored;
    bool absent = false;
    if (!spec->job[0] && spec->parent[0] &&
        glance_open(&parent, directory, spec->parent, &absent, &ignored)) {
        memcpy(header->job, parent.spec.job, sizeof header->job);
        glance_close(&parent);
    } else {
        memcpy(header->job, spec->job, strnlen(spec->job, sizeof header->job - 1));
    }
}

/* All of it is allocated now, since touching a hole on a full disk would raise SIGBUS. */
static bool write_record(int fd, const char *directory, const struct tenant_spec *spec)
{
    struct record_header header = {.magic = RECORD_MAGIC,
                                   .version = RECORD_VERSION,
                                   .record_bytes = RECORD_FILE_BYTES,
                                   .memory_bytes = spec->limits.memory_bytes,
                                   .memory_ppm = spec->limits.memory_ppm,
                                   .compute_ppm = spec->limits.compute_ppm,
                                   .guarantee_ppm = spec->limits.guarantee_ppm,
                                   .priority = spec->limits.priority,
                                   .controllable = 1,
                                   .role = spec->role,
                                   .inherited = spec->inherited,
                                   .sms_count = spec->limits.sms_count,
                                   .sms_ppm = spec->limits.sms_ppm,
                                   .concurrent = spec->concurrent};
    memcpy(header.name, spec->name, strnlen(spec->name, sizeof header.name - 1));
    memcpy(header.parent, spec->parent, strnlen(spec->parent, sizeof header.parent - 1));
    write_job(&header, directory, spec);

    if (!file_size_is_allowed(RECORD_FILE_BYTES))
        return false;
    do
        errno = posix_fallocate(fd, 0, RECORD_FILE_BYTES);
    while (errno == EINTR);
    return errno == 0 && pwrite(fd, &header, sizeof header, 0) == (ssize_t)sizeof header &&
           fchmod(fd, FILE_SPARED | 0644) == 0;
}

/* Two processes of one user, who has another number for each, can make two records at once. At
 * least one sees the other's. Both may, so they come back at different times. */
static bool gives_way(struct ledger *ledger, const char *directory, const char *name)
{
    if (!filing_has_twin(directory, name, strrchr(ledger->path, '/') + 1))
        return false;
    ledger_close(ledger);
    clock_sleep_ns((int64_t)(hash_u64((uint64_t)clock_now_ns()) % (10 * RETRY_NS)));
    return true;
}

/* The record gets its name only once it is whole and leased. */
static enum outcome create(struct ledger *ledger, const char *directory,
                           const struct tenant_spec *spec, struct error *error)
{
    char draft[PATH_MAX];
    (void)snprintf(draft, sizeof draft, "%s/%u.%d-%llx" DRAFT_SUFFIX, directory, geteuid(),
                   getpid(), (unsigned long long)clock_now_ns());
    int fd = file_open(draft, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return errno == EEXIST ? AGAIN : unusable(directory, error);

    bool linked = file_lock(fd, RECORD_LEASE_BYTE, F_RDLCK) && write_record(fd, directory, spec) &&
                  link(draft, ledger->path) == 0;
    /* Another process took the name, or swept the draft away before it was leased. */
    bool raced = !linked && (errno == EEXIST || errno == ENOENT || errno == EAGAIN);
    if (!linked && !raced)
        unusable(directory, error);
    unlink(draft);
    if (!linked) {
        close(fd);
        return raced ? AGAIN : FAILED;
    }

    /* Reopened under its real name, by which it is found if it is ever removed. */
    enum outcome outcome = join_by_path(ledger, false, error);
    close(fd);
    if (outcome == LEASED && gives_way(ledger, directory, spec->name))
        return AGAIN;
    ledger->created = outcome == LEASED;
    return outcome == ABSENT ? AGAIN : outcome;
}

/* To another user, between choosing it and opening it. */
static bool lost_file(const struct ledger *ledger, const char *directory, const char *name)
{
    return strcmp(filing_find(directory, name).text, strrchr(ledger->path, '/') + 1) != 0;
}

/* A name that we have made up is hardly in use, and create() looks for a twin anyway. */
static void choose_path(struct ledger *ledger, const char *directory,
                        const struct tenant_spec *spec, bool may_guess)
{
    struct file_name file = may_guess && spec->by_file_only ? filing_usual(spec->name)
                                                            : filing_find(directory, spec->name);
    (void)snprintf(ledger->path, sizeof ledger->path, "%s/%s", directory, file.text);
}

bool ledger_open(struct ledger *ledger, const char *directory, const struct tenant_spec *spec,
                 enum ledger_mode mode, bool *absent, struct error *error)
{
    *ledger = (struct ledger){.lease_fd = -1};
    if (absent)
        *absent = false;
    if (strlen(directory) + NAME_MAX >= sizeof ledger->path)
        return fail(error, "the state directory's path is too long: %s", directory);
    if (!spec->name[0] || (strchr(spec->name, '/') && spec->role != ROLE_CEILING))
        return fail(error, "'%s' cannot be a tenant's name", spec->name);

    for (int64_t waited_ns = 0; waited_ns < GIVE_UP_NS;) {
        int64_t began_ns = clock_now_ns();
        choose_path(ledger, directory, spec, waited_ns == 0 && mode == LEDGER_JOIN_OR_CREATE);
        enum outcome outcome = join(ledger, spec->name, waited_ns > OVERRULE_NS, error);
        if (outcome == ABSENT && !spec->by_file_only)
            outcome = join_removed(ledger, directory, spec->name, mode, error);
        if (outcome == ABSENT && mode == LEDGER_JOIN) {
            if (absent)
                *absent = true;
            return fail(error, "no tenant named '%s' is running", spec->name);
        }
        if (outcome == ABSENT) {
            if (!directory_make(directory, error) || !directory_tidy(directory, error))
                return false;
            outcome = create(ledger, directory, spec, error);
        }
        if (outcome != AGAIN && !(outcome == FAILED && lost_file(ledger, directory, spec->name)))
            return outcome == LEASED;
        clock_sleep_ns(RETRY_NS);
        waited_ns += min_i64(clock_now_ns() - began_ns, LONGEST_TRY_NS);
    }
    return fail(error, "cannot take or replace %s; remove it, or choose another name",
                ledger->path);
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger->record)
        return;
    munmap(ledger->record, RECORD_FILE_BYTES);
    ledger->record = NULL;
    ledger->annex = NULL;
    if (file_is_record(ledger->lease_fd, ledger))
        close(ledger->lease_fd);
    ledger->lease_fd = -1;

    int fd = file_reopen(ledger);
    if (fd >= 0) {
        file_remove_if_ended(fd, ledger->path);
        close(fd);
    }
}

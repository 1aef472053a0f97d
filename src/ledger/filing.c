#include "ledger/filing.h"

#include "ledger/beacon.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_STAND_IN (UINT64_C(1) << 32)

enum {
    MOST_STAND_INS = 1024,
    OVERFLOW_UID = 65534 /* how a user namespace shows every owner that it has no number for */
};

enum tenure {
    FILE_FREE, /* missing, ended, or ours and so odd that whoever opens it will say so */
    FILE_OURS,
    FILE_FOREIGN
};

static bool is_foreign(int directory_fd, const char *file, const struct stat *status)
{
    return status->st_uid != geteuid() ||
           (status->st_uid == OVERFLOW_UID &&
            syscall(SYS_faccessat, directory_fd, file, W_OK) != 0 && errno == EACCES);
}

/* Another user can leave anything under the name, also what we cannot open. */
static enum tenure tenure_of(int directory_fd, const char *file)
{
    struct stat status = {0};
    int fd = file_open_within(directory_fd, file, O_RDONLY);
    bool exists =
        fd >= 0 ? file_stat(fd, &status)
                : syscall(SYS_newfstatat, directory_fd, file, &status, AT_SYMLINK_NOFOLLOW) == 0;
    enum tenure tenure = FILE_FREE;
    if (exists && is_foreign(directory_fd, file, &status))
        tenure = FILE_FOREIGN;
    else if (fd >= 0 && S_ISREG(status.st_mode) && file_is_locked(fd, RECORD_LEASE_BYTE, F_RDLCK))
        tenure = FILE_OURS;
    if (fd >= 0)
        close(fd);
    return tenure;
}

static struct file_name after_number(const char *name)
{
    struct file_name rest = {".user" CEILING_SUFFIX};
    if (strcmp(name, CEILING_NAME) != 0)
        (void)snprintf(rest.text, sizeof rest.text, ".%s" RECORD_SUFFIX, name);
    return rest;
}

static const char *match(const char *file, const char *wanted)
{
    const char *at = file;
    while (*at >= '0' && *at <= '9')
        at++;
    size_t bytes = strlen(wanted);
    return at > file && strncmp(at, wanted, bytes) == 0 ? at + bytes : NULL;
}

const char *filing_match(const char *file, const char *name)
{
    return match(file, after_number(name).text);
}

/* Leaves *found alone if there is none. */
static bool find_other(const char *directory, const char *name, struct file_name *found)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return false;
    const struct file_name wanted = after_number(name);
    const struct dirent *entry = readdir(listing);
    for (; entry; entry = readdir(listing)) {
        const char *rest = match(entry->d_name, wanted.text);
        size_t bytes = strlen(entry->d_name) + 1;
        if (rest && !*rest && bytes <= sizeof found->text &&
            strcmp(entry->d_name, found->text) != 0 &&
            tenure_of(dirfd(listing), entry->d_name) == FILE_OURS) {
            memcpy(found->text, entry->d_name, bytes);
            break;
        }
    }
    bool has_one = entry != NULL;
    closedir(listing);
    beacon_relight();
    return has_one;
}

static struct file_name file_of(uint64_t number, const char *name)
{
    struct file_name file;
    (void)snprintf(file.text, sizeof file.text, "%llu%.*s", (unsigned long long)number,
                   (int)(sizeof file.text - sizeof "18446744073709551615"),
                   after_number(name).text);
    return file;
}

struct file_name filing_usual(const char *name)
{
    return file_of(geteuid(), name);
}

struct file_name filing_find(const char *directory, const char *name)
{
    struct file_name file = filing_usual(name);
    int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd < 0)
        return file;
    enum tenure tenure = tenure_of(directory_fd, file.text);
    if (tenure != FILE_OURS && !find_other(directory, name, &file)) {
        for (int i = 0; tenure == FILE_FOREIGN && i < MOST_STAND_INS; i++) {
            file = file_of(FIRST_STAND_IN + (uint64_t)i, name);
            tenure = tenure_of(directory_fd, file.text);
        }
    }
    close(directory_fd);
    return file;
}

bool filing_has_twin(const char *directory, const char *name, const char *file)
{
    struct file_name known;
    (void)snprintf(known.text, sizeof known.text, "%s", file);
    return find_other(directory, name, &known);
}

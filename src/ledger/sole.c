#include "ledger/sole.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/filing.h"
#include "ledger/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_BYTE (INT64_C(1) << 61)
#define LONGEST_PAUSE_NS (20 * MILLISECOND_NS)
#define COMMON_FILE "users.lock"

enum {
    OVERLAY_MAGIC = 0x794c7630,
    MOST_ATTEMPTS = 8,
    NAME_BITS = 36,
    RECORD_BITS = 24
};

/* Each name has a range of bytes, in which `own` is neither the first nor the last. */
struct place {
    off_t start;
    off_t own;
    off_t end;
};

static struct place place_of(const struct ledger *share)
{
    uint64_t name = hash_u64(hash_text(0, ledger_spec(share).name, SIZE_MAX)) >> (64 - NAME_BITS);
    uint64_t record = hash_u64(hash_u64(share->device) + share->inode);
    off_t start = FIRST_BYTE + (off_t)(name << RECORD_BITS);
    off_t length = (off_t)1 << RECORD_BITS;
    return (struct place){start, start + 1 + (off_t)(record % (uint64_t)(length - 2)),
                          start + length};
}

/* A lock on more than a byte is some other program's. */
static bool is_claimed(int fd, off_t start, off_t end)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = end - start};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK && lock.l_len == 1;
}

/* Two that come at once may see each other, so both step back for different times. */
static bool contest(int fd, struct place place)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (!is_claimed(fd, place.start, place.own) && !is_claimed(fd, place.own + 1, place.end))
            return true;
        file_lock(fd, place.own, F_UNLCK);
        clock_sleep_ns(
            (int64_t)(hash_u64((uint64_t)(clock_now_ns() ^ place.own)) % LONGEST_PAUSE_NS));
        file_lock(fd, place.own, F_RDLCK);
    }
    return false;
}

/* On an overlay, a mapping keeps the file beneath, and not the one that has the locks. */
static void keep_locks(int fd)
{
    struct statfs system = {0};
    if (syscall(SYS_fstatfs, fd, &system) == 0 && system.f_type == OVERLAY_MAGIC) {
        file_move_up(fd, false);
        return;
    }
    file_pin(fd);
    close(fd);
}

static bool refuse(const struct ledger *share, struct error *error)
{
    return fail(error,
                "another user's CUDA processes are using share '%s', which is one allowance; run "
                "this program as that user, or wait until they have ended. Your own count as "
                "another's if their record was removed from the state directory",
                ledger_spec(share).name);
}

/* Takes over `fd`, which is -1 with errno set if the file could not be opened. */
static bool claim(int fd, const char *path, const struct ledger *share, struct error *error)
{
    struct place place = place_of(share);
    bool alone = true;
    if (fd < 0 || !file_lock(fd, place.own, F_RDLCK))
        log_line(LOG_WARN,
                 "cannot lock %s (%m), so each user's processes may get the whole share for "
                 "themselves",
                 path);
    else
        alone = contest(fd, place);
    if (fd >= 0 && alone)
        keep_locks(fd);
    else if (fd >= 0)
        close(fd);
    return alone || refuse(share, error);
}

bool sole_claim(const char *share_path, const struct ledger *share, struct error *error)
{
    int fd = open(share_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return claim(fd, share_path, share, error);
}

struct rivalry {
    const struct ledger *share;
    bool found;
};

static void note_rival(const struct record_slot *slot, void *data)
{
    (void)slot;
    ((struct rivalry *)data)->found = true;
}

static void look_for_rival(const char *path, int fd, void *data)
{
    const struct ledger *share = ((struct rivalry *)data)->share;
    const char *rest = filing_match(strrchr(path, '/') + 1, ledger_spec(share).name);
    struct record_header header;
    if (fd >= 0 && rest && !*rest && !file_is_record(fd, share) &&
        file_read(fd, &header, sizeof header, 0))
        slots_visit(fd, header.slots_used, note_rival, data);
}

/* The common file may have been removed or replaced since a rival locked it. */
static bool has_rival_on_record(const char *directory, const struct ledger *share)
{
    struct rivalry rivalry = {.share = share};
    struct error ignored;
    directory_sweep(directory, look_for_rival, &rivalry, &ignored);
    return rivalry.found;
}

bool sole_claim_in(const char *directory, const struct ledger *share, struct error *error)
{
    if (has_rival_on_record(directory, share))
        return refuse(share, error);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" COMMON_FILE, directory);
    int fd = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 && errno == EEXIST)
        fd = file_open(path, O_RDONLY);
    /* Its maker may have been killed before it could undo its umask. */
    struct stat status = {0};
    if (fd >= 0 && file_stat(fd, &status) && status.st_nlink == 1 && status.st_size == 0)
        fchmod(fd, FILE_SPARED | 0644);
    return claim(fd, path, share, error);
}

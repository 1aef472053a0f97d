#include "ledger/sole.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "ledger/file.h"

#include <fcntl.h>
#include <unistd.h>

#define FIRST_BYTE (INT64_C(1) << 61)
#define LONGEST_PAUSE_NS (20 * MILLISECOND_NS)

enum {
    MOST_ATTEMPTS = 8
};

/* A length of 0 is all that follows. A lock on more than a byte is some other program's. */
static bool is_claimed(int fd, off_t start, off_t length)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK && lock.l_len == 1;
}

/* Two that come at once may see each other, so both step back for different times. */
static bool contest(int fd, off_t byte)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (!is_claimed(fd, FIRST_BYTE, byte - FIRST_BYTE) && !is_claimed(fd, byte + 1, 0))
            return true;
        file_lock(fd, byte, F_UNLCK);
        clock_sleep_ns((int64_t)(hash_u64((uint64_t)(clock_now_ns() ^ byte)) % LONGEST_PAUSE_NS));
        file_lock(fd, byte, F_RDLCK);
    }
    return false;
}

bool sole_claim(const char *share_path, const struct ledger *share, struct error *error)
{
    off_t byte = FIRST_BYTE + 1 + (off_t)(hash_u64(hash_u64(share->device) + share->inode) >> 3);
    int fd = open(share_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool alone = true;
    if (fd < 0 || !file_lock(fd, byte, F_RDLCK))
        log_line(LOG_WARN,
                 "cannot lock %s (%m), so each user's processes get the whole share for "
                 "themselves",
                 share_path);
    else
        alone = contest(fd, byte);
    if (fd >= 0 && alone)
        file_pin(fd);
    if (fd >= 0)
        close(fd);
    return alone || fail(error,
                         "another user's CUDA processes are using share '%s', which is one "
                         "allowance; run this program as that user, or wait until they have ended",
                         ledger_spec(share).name);
}

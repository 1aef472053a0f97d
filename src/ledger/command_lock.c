#include "ledger/command_lock.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/namespace.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <fcntl.h>
#include <unistd.h>

#define RETRY_NS (2 * MILLISECOND_NS)
#define TENANT_PATIENCE_NS (2 * SECOND_NS)
/* Its holder may be starting NVML. */
#define FAMILY_PATIENCE_NS (5 * SECOND_NS)

/* Sharers write-lock a byte each, since anybody who can read the record could take a read lock.
 * Containers count their PIDs from different bytes. */
static struct flock range_for(enum lock_purpose purpose)
{
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = RECORD_FIRST_FAMILY_BYTE, .l_len = 1};
    if (purpose == LOCK_TO_CHANGE_TENANT)
        range.l_start = RECORD_CONTROL_BYTE;
    else if (purpose == LOCK_TO_CHANGE_FAMILY)
        range.l_len = RECORD_FAMILY_BYTES;
    else
        range.l_start +=
            (off_t)((hash_u64(namespace_of_pids()) + (uint64_t)getpid()) % RECORD_FAMILY_BYTES);
    return range;
}

/* A mere reader must not lock the owner out, so its lock is passed over. */
static bool try_lock(int fd, struct flock range)
{
    return fcntl(fd, F_OFD_SETLK, &range) == 0 || fcntl(fd, F_OFD_GETLK, &range) != 0 ||
           range.l_type == F_RDLCK;
}

bool command_lock_take(struct command_lock *lock, const struct ledger *ledger,
                       enum lock_purpose purpose, struct error *error)
{
    bool of_tenant = purpose == LOCK_TO_CHANGE_TENANT;
    int64_t patience_ns = of_tenant ? TENANT_PATIENCE_NS : FAMILY_PATIENCE_NS;
    lock->fd = file_reopen(ledger);
    lock->held = lock->fd >= 0;
    if (!lock->held)
        return fail(error, "cannot open %s: %m", ledger->path);
    for (int64_t waited_ns = 0; waited_ns < patience_ns; waited_ns += RETRY_NS) {
        if (try_lock(lock->fd, range_for(purpose)))
            return true;
        clock_sleep_ns(RETRY_NS);
    }
    command_lock_release(lock);
    return fail(error, "another command is changing tenant '%s'%s; try again when it has finished",
                ledger_spec(ledger).name,
                of_tenant ? "" : " or one nested in it, and may be stopped");
}

void command_lock_release(struct command_lock *lock)
{
    if (lock->held)
        close(lock->fd);
    lock->held = false;
}

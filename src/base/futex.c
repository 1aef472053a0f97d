#include "base/futex.h"

#include "base/units.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void futex_wait(atomic_uint *word, unsigned expected, int64_t timeout_ns)
{
    int saved_errno = errno;
    struct timespec timeout = {timeout_ns / SECOND_NS, timeout_ns % SECOND_NS};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected,
            timeout_ns == FUTEX_FOREVER ? NULL : &timeout, NULL, 0);
    errno = saved_errno;
}

void futex_wake_all(atomic_uint *word)
{
    int saved_errno = errno;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

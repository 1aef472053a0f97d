#include "base/futex.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Returns false if the word cannot be reached. */
static bool call(const void *word, int operation, unsigned value, int64_t timeout_ns)
{
    int saved_errno = errno;
    struct timespec timeout = {timeout_ns / SECOND_NS, timeout_ns % SECOND_NS};
    bool reached = syscall(SYS_futex, word, operation, value,
                           timeout_ns == FUTEX_FOREVER ? NULL : &timeout, NULL, 0) >= 0 ||
                   errno == EAGAIN || errno == EINTR || errno == ETIMEDOUT;
    errno = saved_errno;
    return reached;
}

void futex_wait(atomic_uint *word, unsigned expected, int64_t timeout_ns)
{
    call(word, FUTEX_WAIT_PRIVATE, expected, timeout_ns);
}

void futex_wake_one(atomic_uint *word)
{
    call(word, FUTEX_WAKE_PRIVATE, 1, FUTEX_FOREVER);
}

void futex_wake_all(atomic_uint *word)
{
    call(word, FUTEX_WAKE_PRIVATE, INT_MAX, FUTEX_FOREVER);
}

void futex_wait_shared(const void *word, unsigned expected, int64_t timeout_ns)
{
    if (!call(word, FUTEX_WAIT, expected, timeout_ns))
        clock_sleep_ns(timeout_ns);
}

void futex_wake_shared(const void *word)
{
    call(word, FUTEX_WAKE, INT_MAX, FUTEX_FOREVER);
}

#include "base/lock.h"

#include "base/futex.h"
#include "base/units.h"

#include <stdbool.h>

/* A release has no fence, so it may miss a wish that is made while its store is on the way. The
 * looks outlast that by far. Should they not, the sleeper wakes by itself after this long. */
#define LONGEST_SLEEP_NS (10 * MILLISECOND_NS)

enum {
    LOOKS = 64
};

static bool take_soon(struct lock *lock)
{
    for (int look = 0; look < LOOKS; look++) {
        if (!atomic_load(&lock->held) && !atomic_exchange(&lock->held, 1))
            return true;
        __builtin_ia32_pause();
    }
    return false;
}

/* A thread that was woken leaves `wanted` set, and so its own release wakes the next. */
void lock_take_slowly(struct lock *lock)
{
    if (take_soon(lock))
        return;
    for (;;) {
        atomic_store(&lock->wanted, 1);
        if (take_soon(lock))
            return;
        futex_wait(&lock->wanted, 1, LONGEST_SLEEP_NS);
    }
}

void lock_wake(struct lock *lock)
{
    if (atomic_exchange(&lock->wanted, 0))
        futex_wake_one(&lock->wanted);
}

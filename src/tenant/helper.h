/* The one helper thread. It settles bills and hands turns over while the program's threads are not
 * launching, and sleeps while there is nothing to bill. */
#ifndef TRANCHE_TENANT_HELPER_H
#define TRANCHE_TENANT_HELPER_H

#include <stdatomic.h>

enum helper_state {
    HELPER_UNBORN,
    HELPER_ASLEEP,
    HELPER_AWAKE,
    HELPER_FINISHING,
    HELPER_GONE
};

extern atomic_uint helper_state;

void helper_wake_slowly(void);

/* Call after handing over work. The first call starts the thread. */
static inline void helper_wake(void)
{
    if (atomic_load(&helper_state) < HELPER_AWAKE)
        helper_wake_slowly();
}

/* Something is due before its next tick. */
void helper_hurry(void);

/* At exit: has the helper bill what is left and stop, so that it is out of the driver before the
 * driver shuts down. Waits only briefly, and makes no CUDA call itself. */
void helper_finish(void);

#endif

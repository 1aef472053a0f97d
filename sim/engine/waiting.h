/* The driver's one lock, sleeping for the GPU, and the two background threads. A wait drops the
 * lock, so the caller must look up its objects again afterwards. */
#ifndef TRANCHE_SIM_ENGINE_WAITING_H
#define TRANCHE_SIM_ENGINE_WAITING_H

#include "engine/engine.h"

void driver_lock(void);
void driver_unlock(void);

/* One of the driver's own, which takes no signals and never ends. */
void driver_start_thread(void *(*run)(void *));

/* Takes over the reference. */
void wait_for_mark(struct mark *mark);

/* Until something may have left a queue. */
void wait_for_change(void);

/* engine_publish, and then wakes the threads that the queued operations need. */
void publish_and_wake(void);

/* engine_advance, and then that. */
void advance_and_wake(void);

bool in_host_callback(void);

#endif

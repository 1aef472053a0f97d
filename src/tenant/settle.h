/* Reading finished marks out of the lanes, and billing them. */
#ifndef TRANCHE_TENANT_SETTLE_H
#define TRANCHE_TENANT_SETTLE_H

#include <stdbool.h>
#include <stdint.h>

enum settle_depth {
    SETTLE_FINISHED, /* what has finished, and untimed launches that have waited long for a mark */
    SETTLE_ALL       /* also every untimed launch, as the process is ending */
};

/* The caller holds meter_lock. Returns whether any lane has work that is not yet billed. */
bool settle_locked(enum settle_depth depth);

/* These return at once if another thread is settling. */
void settle_try(void);
void settle_if_due(int64_t now_ns);

/* When the last settling was, and the last that found new launches or work still to bill. */
int64_t settled_at_ns(void);
int64_t settled_work_at_ns(void);

#endif

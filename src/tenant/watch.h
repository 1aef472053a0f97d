/* Watching work that no finished mark accounts for. Under meter_lock. */
#ifndef TRANCHE_TENANT_WATCH_H
#define TRANCHE_TENANT_WATCH_H

#include "tenant/lane.h"

/* The lane's oldest work has not finished; `billing` says that its time is being billed, or will
 * be. After long enough, this lets launches that it may be waiting for go ahead. */
void watch_overdue(struct lane *lane, bool billing, int64_t now_ns);
void watch_progress(struct lane *lane, int64_t now_ns);

/* Bills launches since the last mark once they have ended or waited long for the next, or at once
 * when the process is `ending`. Returns whether the lane has work left to bill. */
bool watch_unmarked(struct lane *lane, bool ending, int64_t now_ns);

#endif

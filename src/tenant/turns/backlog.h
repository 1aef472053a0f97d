/* How much of a process's work is still to run, as of the latest settling. Under meter_lock. */
#ifndef TRANCHE_TENANT_TURNS_BACKLOG_H
#define TRANCHE_TENANT_TURNS_BACKLOG_H

#include "tenant/lane.h"

struct backlog {
    int64_t left_ns;       /* until it should all have ended, but for streams that seem blocked */
    int64_t late_ns;       /* of such a stream, beyond what its copies and waits explain */
    bool unfinished;       /* an event has not been reached, and is not overdue */
    int64_t issued_ns;     /* a sum that changes with every launch */
    int64_t standstill_ns; /* for how long it has had work, and nothing has finished */
};

struct backlog backlog_of_device(const struct device *device, int64_t now_ns);

/* 0 for a lane whose work may be waiting for its own thread. */
int64_t backlog_of_lane_ns(const struct lane *lane, int64_t now_ns);

#endif

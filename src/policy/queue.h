/* How much unfinished work a stream may hold, and when to stop waiting for it.
 *
 * Work that is long overdue may be a kernel that waits for a launch we are holding back, or just a
 * long kernel that was never measured. Nothing tells them apart until it ends. So launches are let
 * through in batches that double, at intervals that double. */
#ifndef TRANCHE_POLICY_QUEUE_H
#define TRANCHE_POLICY_QUEUE_H

#include "base/units.h"

#include <stdbool.h>
#include <stdint.h>

struct queue {
    int64_t predicted_ns; /* of everything in flight */
    int timed;            /* timed launches in flight */
    int unmeasured;       /* launches of kinds never measured, on any of the GPU's streams */
    int unmeasured_alike; /* those on this stream that are of the next launch's kind */
};

bool queue_has_room(const struct queue *queue, bool next_is_measured);

/* How long to wait for work that is predicted to take this long before calling it overdue. */
int64_t queue_patience_ns(int64_t predicted_ns);

/* Zeroed whenever the stream makes progress. */
struct release {
    int64_t next_ns;
    int64_t passes;
    int batches;
};

/* Whether a launch may join an overdue stream that has no room. `suspect` marks one like the launch
 * that is overdue, which may be as long. */
bool release_take(struct release *release, int64_t now_ns, int64_t predicted_ns, bool suspect);

#endif

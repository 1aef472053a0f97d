/* GPU work that may be waiting for a launch which we hold back. */
#ifndef TRANCHE_TENANT_HOLDUP_H
#define TRANCHE_TENANT_HOLDUP_H

#include "tenant/lane.h"

/* Whether the tenant has such work now, so that a launch must go ahead. It warns if that goes on.
 */
bool holdup_is_suspected(const struct device *device, int64_t now_ns);

/* A launch has passed the gate, after this much predicted work since its thread's last. */
void holdup_note_passage(const struct lane *lane, bool was_held, int64_t launched_ns,
                         int64_t now_ns);

/* Whether a launch on the lane, which ran between two moments, ended just when launches that had
 * been held back meanwhile did. It may then have been waiting for one of them. */
bool holdup_may_explain(const struct lane *lane, int64_t launched_ns, int64_t ended_ns);

#endif

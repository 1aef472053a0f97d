/* Where a capped launch waits: for room in its stream, and for the tenant's budget. */
#ifndef TRANCHE_TENANT_GATE_H
#define TRANCHE_TENANT_GATE_H

#include "tenant/lane.h"

/* Returns when the launch may go, and whether the thread slept. */
bool gate_pass(struct lane *lane, uint64_t hash, struct prediction prediction);

/* The thread has seen a lane finish this much predicted work; and all its lanes on a device. */
void gate_note_drained(struct lane *lane, int64_t drained_ns);
void gate_end_step(CUdevice ordinal, int64_t now_ns);

/* Whether any thread is asleep at the gate. */
bool gate_is_busy(void);

/* Whether a launch on the lane, which ran between two moments, ended just when launches that had
 * been held back meanwhile did. It may then have been waiting for one of them. */
bool gate_may_have_held(const struct lane *lane, int64_t launched_ns, int64_t ended_ns);

#endif

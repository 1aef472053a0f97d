/* Where a capped launch waits: for room in its stream, and for the tenant's budget. */
#ifndef TRANCHE_TENANT_GATE_H
#define TRANCHE_TENANT_GATE_H

#include "tenant/lane.h"

/* Returns when the launch may go, and whether the thread slept. */
bool gate_pass(struct lane *lane, uint64_t hash, struct prediction prediction);

/* Whether any thread is asleep at the gate. */
bool gate_is_busy(void);

/* When a launch was last let through after sleeping or out of turn. */
int64_t gate_opened_ns(void);

#endif

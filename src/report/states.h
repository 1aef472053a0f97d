/* What pauses and evictions mean for the tenants' rows. A record has only its own tenant's state,
 * and keeps counting memory that is evicted. */
#ifndef TRANCHE_REPORT_STATES_H
#define TRANCHE_REPORT_STATES_H

#include "report/snapshot.h"

const char *state_name(enum run_state state);

/* Passes states down to nested tenants, and moves evicted memory out of every figure of use. */
void states_apply(struct snapshot *snapshot);

#endif

/* What a process does about its tenant's eviction. The driver blocks the calls of a process that it
 * has moved out; one that holds nothing is not moved, and has only this to keep it off the GPU. */
#ifndef TRANCHE_TENANT_MEMORY_EVICTION_H
#define TRANCHE_TENANT_MEMORY_EVICTION_H

#include "tenant/session.h"

/* From the start of an eviction, at any level, to the end of its resume. */
static inline bool eviction_is_on(void)
{
    return session_run_state() >= RUN_EVICTING;
}

/* Sleeps until it is over, and returns whether there was one. The caller holds no lock. */
bool eviction_wait(void);

/* After a reservation. Either the command that evicts sees the reservation, or this sees it. */
bool eviction_overtook(void);

/* Moves on whenever one begins or ends, and at other changes to the tenant too. */
uint32_t eviction_clock(void);

#endif

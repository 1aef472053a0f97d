/* An eviction and its return, with the run states that they pass through:
 *
 *   running → paused → evicting → evicted → restoring → running
 *
 * Each sets *moved to what it moved, as in job_describe, or says in the error how the tenant was
 * left. The caller holds the target and is its owner. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_EVICTION_H
#define TRANCHE_CLI_CONTROL_EVICT_EVICTION_H

#include "base/format.h"
#include "cli/control/target.h"

/* From any state but evicted. */
bool eviction_go(struct target *target, struct short_text *moved, struct error *error);

/* From evicting, evicted or restoring. */
bool eviction_return(struct target *target, bool oversubscribes, struct short_text *moved,
                     struct error *error);

#endif

/* Moving all of a job's memory out, or back. None of these changes the run state, and each leaves
 * the processes wherever it has got to when it fails. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_MOVES_H
#define TRANCHE_CLI_CONTROL_EVICT_MOVES_H

#include "cli/control/evict/job.h"

/* Lists the processes, and fails if anything is known to stand in the way of moving them out. */
bool moves_check_out(struct job *job, struct error *error);

/* Lists them again. Gives up at a signal. */
bool moves_out(struct job *job, struct error *error);

/* These go by the last list. */
bool moves_restore(struct job *job, bool heeds_signals, struct error *error);
bool moves_unlock(struct job *job, struct error *error);

#endif

/* The cards that a job's memory leaves and comes back to, by NVML. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_CARDS_H
#define TRANCHE_CLI_CONTROL_EVICT_CARDS_H

#include "cli/control/evict/job.h"

/* Fails unless each is a whole GPU whose free memory can be read. */
bool cards_check_known(struct job *job, struct error *error);

/* Fails, saying who holds what, unless there is room for all that is to be restored. A restore that
 * runs out of memory is reported to leave the process beyond repair, so none is tried in hope. */
bool cards_check_room(struct job *job, struct error *error);

/* Keeps two commands from restoring into the same free memory. The wait is bounded, since the other
 * may be stopped. The first returns what the second takes. */
int cards_take_turn(const struct job *job);
void cards_end_turn(int turn);

#endif

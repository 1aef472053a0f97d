/* What happens when the driver takes the program's launches and not our events. A kind that was
 * measured before is still billed its prediction. Any other would run for nothing, so under a cap
 * it is refused until a pair of events has been read again. */
#ifndef TRANCHE_TENANT_BLIND_H
#define TRANCHE_TENANT_BLIND_H

#include "tenant/lane.h"

/* A sample could not be recorded or read. A NULL lane stands for launches that have none. */
void blind_note_lost(struct lane *lane);

/* The driver took a launch that was to be timed. After a kernel's fault it takes none, and the
 * program must go on getting that error. */
void blind_note_launch(struct lane *lane);

void blind_note_read(struct context *context);

/* For a launch of unknown cost. An error means that it must be refused. */
CUresult blind_check(struct lane *lane, CUstream stream);

#endif

/* The steps of making a snapshot, for those who make one in a way of their own. */
#ifndef TRANCHE_REPORT_COLLECT_H
#define TRANCHE_REPORT_COLLECT_H

#include "report/snapshot.h"

/* Starts an empty snapshot with these GPUs. */
void snapshot_begin(struct snapshot *snapshot, const struct card_list *cards);

/* After the last row has been added. */
bool snapshot_finish(struct snapshot *snapshot, struct error *error);

/* Adds the users' ceilings. One that cannot be read is left out. */
void snapshot_add_ceilings(struct snapshot *snapshot, const char *directory);

#endif

/* Writing marks into a lane. Only the lane's own thread does. */
#ifndef TRANCHE_TENANT_MARK_H
#define TRANCHE_TENANT_MARK_H

#include "tenant/lane.h"

/* Fills the next place in the ring and records the first event of a pair. NULL when the ring is
 * full or the driver fails. The caller knows that the stream is not being captured. */
struct mark *mark_begin(struct lane *lane, enum mark_kind kind);

/* Whether the lane has room for another pair. */
bool mark_can_time(const struct lane *lane);

/* Records the last event, and hands the mark over to be billed. */
bool mark_end(struct lane *lane, struct mark *mark);

/* Keeps the events of a mark that will not be handed over. */
void mark_drop(struct lane *lane, const struct mark *mark);

/* A whole mark with no launch in it. */
void mark_add(struct lane *lane, enum mark_kind kind);

/* Follows a launch that found no room for its pair. Edges at growing distances then measure a
 * queue of any depth, and take few of the places in it. */
void mark_overflow(struct lane *lane);

#endif

/* Writing marks into a lane. Only the lane's own thread does. */
#ifndef TRANCHE_TENANT_MARK_H
#define TRANCHE_TENANT_MARK_H

#include "tenant/lane.h"

/* Fills the next place in the ring and records the first event of a pair. NULL when the ring is
 * full or the driver fails. The caller knows that the stream is not being captured. */
struct mark *mark_begin(struct lane *lane, enum mark_kind kind);

/* Whether the ring had room at the last mark_begin. */
bool mark_fits(const struct lane *lane, enum mark_kind kind);

/* Records the last event, and hands the mark over to be billed. */
bool mark_end(struct lane *lane, struct mark *mark);

/* Keeps the events of a mark that will not be handed over. */
void mark_drop(struct lane *lane, const struct mark *mark);

/* A whole mark with no launch in it. */
void mark_add(struct lane *lane, enum mark_kind kind);

/* Adds an edge, in place of the newest mark if that is one. However deep a queue grows past the
 * ring, an event then follows it. */
void mark_move_edge(struct lane *lane);

/* Ends this thread's open stretches with events, since it is about to stop launching. It is inside
 * a call on `current`, which may be NULL. */
void marks_close_thread(struct lane *current);

#endif

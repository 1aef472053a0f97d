/* Billing one lane's work, in order, from the times that settle.c has read. Under meter_lock. */
#ifndef TRANCHE_TENANT_BILL_H
#define TRANCHE_TENANT_BILL_H

#include "tenant/lane.h"

/* A mark whose events the GPU reached at these moments; both are the same for an edge. */
void bill_mark(struct lane *lane, const struct mark *mark, int64_t start_ns, int64_t end_ns,
               int64_t now_ns);

/* A timed launch that began at `start_ns` and is still running. */
void bill_running(struct lane *lane, const struct mark *mark, int64_t start_ns, int64_t now_ns);

/* When the work up to a mark ends, if it takes as long as predicted. */
int64_t bill_predicted_end_ns(const struct lane *lane, const struct mark *mark);

/* Moves what another thread had launched on the stream into the lane's next stretch. */
void bill_adopt(struct lane *lane, const struct handover *handover);

/* The lane's launches up to `issued_ns`, which no event follows, between two moments. From
 * `solid_from_ns` on, the stream is known to have been running them. */
void bill_unmarked(struct lane *lane, int64_t issued_ns, int64_t from_ns, int64_t solid_from_ns,
                   int64_t to_ns);

/* Forgets the overruns that samples have shown and that are not billed yet. For when a neighbour is
 * found, whose time slices they may have been. */
void bill_drop_overruns(struct context *context);

#endif

/* What part of a contended GPU is a tenant's, and how far it is ahead of its part. */
#ifndef TRANCHE_POLICY_TURNS_SHARE_H
#define TRANCHE_POLICY_TURNS_SHARE_H

#include "policy/turns/seat.h"

/* A turn ends when its holder is this much GPU time ahead of a waiter. */
#define SHARE_LEAD_NS (10 * MILLISECOND_NS)
/* What a tenant keeps, whatever the others' guarantees and priorities. */
#define SHARE_LEAST_PPM PERCENT_PPM

/* A tenant's GPUs take some milliseconds to stop in step, so its turns are longer. */
static inline int64_t share_most_lead_ns(const struct seat *seat)
{
    return seat->ganged ? 4 * SHARE_LEAD_NS : SHARE_LEAD_NS;
}

/* Its guarantee, or with none an equal part of what the guarantees of those present leave. */
uint32_t share_weight_ppm(const struct seat *own, struct company company);

/* The share that priority cannot take from it. */
static inline uint32_t share_floor_ppm(const struct seat *seat)
{
    return seat->pledge_ppm ? seat->weight_ppm : SHARE_LEAST_PPM;
}

/* The time in which a share earns this much. */
int64_t share_stretch_ns(int64_t used_ns, uint32_t share_ppm);

/* How much of its own GPU time `own` is ahead of the other; negative when it is behind. */
int64_t share_lead_ns(const struct seat *own, const struct seat *other);

/* Moves a seat to within a few turns of its equals, so that time which it left unused is not saved
 * up, and garbage on the board is soon forgotten. */
void share_align(struct seat *own, struct company company);

/* Whether it is light, and can work without turns at no cost to a guarantee or a priority. */
bool share_needs_no_turn(const struct seat *own, struct company company);

/* Whether others' time slices cost it a tenth of its floor, while it wanted the GPU for this long.
 */
bool share_falls_short(const struct seat *own, int64_t wanted_ns, int64_t used_ns,
                       int64_t displaced_ns);

#endif

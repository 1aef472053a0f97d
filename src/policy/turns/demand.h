/* Telling a busy process from a light one.
 *
 * A neighbour hides how much GPU time a process wants: it gets less, and waits instead. So it is
 * busy if it either uses the GPU or waits for it during more than two fifths of the time. */
#ifndef TRANCHE_POLICY_TURNS_DEMAND_H
#define TRANCHE_POLICY_TURNS_DEMAND_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it is light. */
struct demand {
    bool busy;
    int64_t used_level_ns, blocked_level_ns; /* how far each is over its two fifths */
    int64_t used_ns, wall_ns;                /* lately */
};

/* `wall_ns` leaves out the time for which the process was held back. */
struct demand demand_learn(struct demand demand, int64_t wall_ns, int64_t used_ns,
                           int64_t blocked_ns);

uint32_t demand_duty_ppm(struct demand demand);

#endif

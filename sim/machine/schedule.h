/* How one card divides its time between processes: plain arithmetic. The card sees a process only
 * as a demand, the time for which it must be resident to finish what it has queued. The
 * clients of an MPS server are resident together, as their server. */
#ifndef TRANCHE_SIM_MACHINE_SCHEDULE_H
#define TRANCHE_SIM_MACHINE_SCHEDULE_H

#include "base/units.h"

#include <stdbool.h>
#include <stdint.h>

/* Added to a demand, to cover the latencies that it leaves out. It is not busy time. */
#define LINGER_NS 6000

#define UTILIZATION_WINDOW_NS (200 * MILLISECOND_NS)

enum {
    NOBODY = 0, /* processes have the slots from 1 */
    SLOT_COUNT = 320,
    SLOT_BITS = 9,
    SLOT_MASK = (1 << SLOT_BITS) - 1,
    RECENT_CHANGES = 4
};

struct bid {
    int64_t demand_ns : 63 - SLOT_BITS;
    int64_t seat : SLOT_BITS + 1; /* as whom it is resident */
};

/* It is whole 64-bit words, so that it can be copied to and from shared memory by atomics. */
struct schedule {
    int64_t time_ns;
    int64_t holder;
    int64_t held_from_ns; /* ahead of time_ns during a switch */
    int64_t window_busy_ns, last_window_busy_ns;
    int64_t first_change_ns;
    uint64_t change_count;
    uint64_t recent[RECENT_CHANGES]; /* change n is at n % RECENT_CHANGES */
    int64_t last_slot;               /* bids beyond it are 0, and are not copied */
    struct bid bids[SLOT_COUNT];
};

/* A change of the resident process, as one word that grows with time. It has room for a year, so
 * it counts from the card's first change and not from the host's start. */
static inline int64_t change_time_ns(uint64_t change, int64_t first_change_ns)
{
    return first_change_ns + (int64_t)(change >> SLOT_BITS);
}

static inline int change_slot(uint64_t change)
{
    return (int)(change & SLOT_MASK);
}

/* Moves towards `until_ns`, making at most one change. */
void schedule_step(struct schedule *schedule, int64_t until_ns);

void schedule_set_demand(struct schedule *schedule, int slot, int seat, int64_t demand_ns);

/* The soonest that this seat can be resident, unless a demand is withdrawn. */
int64_t schedule_soonest_ns(const struct schedule *schedule, int seat);

unsigned schedule_utilization_percent(const struct schedule *schedule);

#endif

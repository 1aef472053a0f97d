/* One process's view of a card's shared schedule: it declares its demand, and reads back when it
 * was resident. Whoever looks next moves the schedule on, for everyone. */
#ifndef TRANCHE_SIM_MACHINE_SLICES_H
#define TRANCHE_SIM_MACHINE_SLICES_H

#include "machine/schedule.h"

#define NEVER_NS INT64_MAX

struct slices {
    int card;
    bool resident; /* after the changes taken so far */
    uint64_t taken, known;
    int64_t first_change_ns;
    int64_t soonest_ns; /* when it can next be resident */
    int64_t next_burial_ns;
};

/* Learns of the changes up to now. */
void slices_catch_up(struct slices *slices, int64_t now_ns);

/* The same, for a process that had nothing queued and so can skip them. */
void slices_resume(struct slices *slices, int64_t now_ns);

void slices_declare(struct slices *slices, int64_t now_ns, int64_t demand_ns);

/* Takes the changes up to this time, and returns the time of the next one known, or NEVER_NS. */
int64_t slices_take_until(struct slices *slices, int64_t time_ns);

/* The schedule as it must be by now, for a reader that changes nothing. */
void slices_foresee(int card, int64_t now_ns, struct schedule *schedule);

#endif

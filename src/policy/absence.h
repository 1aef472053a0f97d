/* Stretches of time in which the driver gave the GPU to another context.
 *
 * An event on an empty stream is reached within microseconds while its context has the GPU, and
 * otherwise when the context gets it back. So an event that is late marks the end of an absence,
 * which began at some time since the last one that was not. */
#ifndef TRANCHE_POLICY_ABSENCE_H
#define TRANCHE_POLICY_ABSENCE_H

#include "base/units.h"

#include <stdbool.h>
#include <stdint.h>

/* How often to ask while there are absences. Each one's start is unsure by half of this. */
#define ABSENCE_ASK_EVERY_NS (400 * MICROSECOND_NS)

enum {
    ABSENCES_KEPT = 64,
    ABSENCE_SIGHTINGS_KEPT = 32
};

struct absence {
    int64_t from_ns, to_ns;
    int64_t asked_ns; /* from here on it is certain */
    bool follows;     /* the last one had only just ended */
};

/* Zeroed, it knows of none. */
struct absences {
    struct absence ring[ABSENCES_KEPT];
    unsigned count;
    int64_t present_ns; /* the latest moment at which the context is known to have had the GPU */
    int64_t sightings_ns[ABSENCE_SIGHTINGS_KEPT]; /* when events were reached at once */
    unsigned sighting_count;
    int doubts;
    int64_t distrusted_until_ns;
};

/* Takes in an event that was sent off at one moment and reached at another. Returns the length of
 * the absence that it shows, or 0. */
int64_t absences_note(struct absences *absences, int64_t asked_ns, int64_t reached_ns);

/* A timed launch of the context's own. */
struct own_launch {
    int64_t began_ns, ended_ns; /* it kept the context busy between these */
    int64_t overrun_ns;         /* beyond its prediction, if it had one */
};

/* An event that was still waiting at the launch's end may have been queued behind it, as can happen
 * where streams share a hardware queue, and shows no absence. Nor do events that were late one
 * after another while it ran. If that is common, no absence is believed for a while, and the bill
 * errs on the high side. */
void absences_refute(struct absences *absences, struct own_launch launch);

/* The first part of a stretch of time in which the context had the GPU. It is empty, at `to_ns`,
 * when there is none. */
struct presence_span {
    int64_t from_ns, to_ns;
};
struct presence_span absences_next_span(const struct absences *absences, int64_t from_ns,
                                        int64_t to_ns);

int64_t absences_within_ns(const struct absences *absences, int64_t from_ns, int64_t to_ns);

/* Whether they have taken more than 1% of the time lately. */
bool absences_are_common(const struct absences *absences, int64_t now_ns);

/* The cost of a launch that ran between two moments. Where the start of an absence leaves that
 * open, the prediction decides. */
int64_t absences_discount_ns(const struct absences *absences, int64_t from_ns, int64_t to_ns,
                             int64_t predicted_ns);

/* Whether an absence, or a part of one, that nobody saw may be why that cost is above the
 * prediction. It is not if the context had the GPU while the launch was running late. */
bool absences_may_explain(const struct absences *absences, int64_t from_ns, int64_t to_ns,
                          int64_t predicted_ns);

#endif

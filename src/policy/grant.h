/* How much a capped thread may launch before it asks again.
 *
 * A wait in the middle of a step would part work that was meant to run side by side, and so make it
 * dearer. A thread whose steps are short therefore asks for a whole step at its start, and threads
 * that ask together go together. */
#ifndef TRANCHE_POLICY_GRANT_H
#define TRANCHE_POLICY_GRANT_H

#include <stdbool.h>
#include <stdint.h>

/* What a thread launched between two moments at which all its streams were idle. */
struct step {
    int64_t predicted_ns;
    int64_t busiest_stream_ns;
    int64_t wall_ns; /* without the time that the thread was held back */
};

struct grant {
    int64_t gpu_ns;       /* what it is expected to cost, overlap allowed for */
    int64_t predicted_ns; /* how far the predictions of its launches may add up */
};

/* For a launch that starts a step like the last one; `last` is zeroed for any other launch. A
 * grant that is not for a whole step has a part for each of the streams that run side by side. */
struct grant grant_for(struct step last, int64_t launch_ns, int streams);

/* Recent work, as its streams ran it and as it was billed. */
struct overlap {
    int64_t ran_ns;
    int64_t billed_ns;
};

struct overlap overlap_learn(struct overlap overlap, int64_t ran_ns, int64_t billed_ns);

/* How many streams have lately run side by side, rounded up; at least 1. */
int overlap_streams(struct overlap overlap);

/* The turn that pays for a grant. */
int64_t grant_turn_ns(struct grant grant);

/* The time for which the GPU is taken by the latest grant that was paid for. */
struct cover {
    int64_t until_ns;
    int64_t joined_ns; /* the grants that have joined it */
    unsigned number;
};

void cover_start(struct cover *cover, struct grant grant, int64_t now_ns);

/* Whether a grant would run within the cover, and so needs no payment in advance. A thread joins
 * each cover once: *last_number is its own, and is updated. */
bool cover_join(struct cover *cover, struct grant grant, int64_t now_ns, unsigned *last_number);

#endif

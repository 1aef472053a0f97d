/* Turning event timestamps into GPU time. docs/meter.md explains the method.
 *
 * All moments are on the host's clock. `event_ns` is what an event itself adds to a reading, as
 * measured on this card by a pair of events with nothing between them. */
#ifndef TRANCHE_POLICY_READING_H
#define TRANCHE_POLICY_READING_H

#include <stdbool.h>
#include <stdint.h>

/* One launch between two events. */
struct pair {
    int64_t opened_ns;   /* the host began to record the first event */
    int64_t called_ns;   /* the host had recorded the first event, and called the driver */
    int64_t returned_ns; /* the call returned */
    int64_t closed_ns;   /* the host had recorded the second event */
    int64_t start_ns;    /* the GPU reached the first event */
    int64_t end_ns;      /* and the second */
    int64_t predicted_ns;
    bool predicted;       /* this kind of launch had been measured before */
    bool runs_while_call; /* the work may start long before the call returns */
};

int64_t pair_cost_ns(const struct pair *pair, int64_t event_ns);

/* Untimed launches that follow one another on a stream. */
struct stretch {
    int64_t from_ns; /* none ran before this */
    int64_t to_ns;   /* or after this */
    /* From here to `to_ns` the stream is known to have run them without a break; `to_ns` when
     * nothing is known. */
    int64_t solid_from_ns;
    int64_t predicted_ns;
    int64_t absent_ns, solid_absent_ns; /* others' time slices in it, and in its solid part */
};

/* From `queued_ns`, when every launch was in the stream, it runs them without a break, except for
 * at most `stall_ns` of calls among them that are not GPU time. Such a bound is a guess, so it
 * counts only where the predictions are plainly wrong. */
int64_t stretch_solid_from_ns(const struct stretch *stretch, int64_t queued_ns, int64_t stall_ns);

int64_t stretch_solid_ns(const struct stretch *stretch);

/* Zeroed, there are none. */
struct corrections {
    int64_t owed_ns; /* shown by samples, and not billed yet */
    /* What timestamps have cut off predictions that were plainly too high. Samples will show that
     * error too, and it must not come off the bill twice. */
    int64_t cut_ns;
};

/* The GPU time of a stretch: its prediction plus the corrections that are still owed, kept within
 * what the timestamps allow. What was spent of the corrections leaves them. */
int64_t stretch_cost_ns(const struct stretch *stretch, struct corrections *corrections);

/* When a timed launch ran, and the error that it reveals in the untimed ones it stands for. */
struct sample {
    int64_t from_ns;
    int64_t to_ns;
    int64_t correction_ns;
};

/* Adds the sample's correction, given the stretch that follows the sample. Untimed, the launch
 * would have been in that stretch, and only its part before the solid time needs correcting. */
void stretch_correct(const struct stretch *next, struct sample sample,
                     struct corrections *corrections);

/* The host time of a context's base event. Others are placed by their distance from it. */
struct gpu_clock {
    int64_t base_ns;
};

int64_t gpu_clock_read(const struct gpu_clock *clock, int64_t since_base_ns);

/* Moves the clock by as little as makes the event fall between two moments. */
void gpu_clock_bound(struct gpu_clock *clock, int64_t since_base_ns, int64_t earliest_ns,
                     int64_t latest_ns);

#endif

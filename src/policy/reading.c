#include "policy/reading.h"

#include "base/units.h"

/* A host call that takes this many times an event's cost was held up by something else. */
enum {
    SLOW_CALL_EVENTS = 16
};

#define PLAINLY_WRONG_NS (2 * MILLISECOND_NS)

/* Corrections beyond this are noise from a rare sample, and would starve or free a tenant for
 * seconds. */
#define MOST_OWED_NS (100 * MILLISECOND_NS)

/* The GPU's clock is read as slower than it is, by more than two crystals differ. It then only ever
 * lags, and each event on an idle stream pulls it up to the microsecond. */
enum {
    CLOCK_LAG_ONE_IN = 10000
};

int64_t pair_cost_ns(const struct pair *pair, int64_t event_ns)
{
    int64_t slow_ns = SLOW_CALL_EVENTS * event_ns;
    int64_t reading_ns = pair->end_ns - pair->start_ns;

    /* A stream that reaches the first event early stands idle until the launch arrives. The driver
     * sends an event off about four fifths of the way through its call. */
    int64_t sent_ns = pair->called_ns - (min_i64(pair->called_ns - pair->opened_ns, slow_ns) / 5);
    int64_t idle_ns = pair->returned_ns - max_i64(pair->start_ns, sent_ns);
    if (pair->runs_while_call)
        idle_ns = min_i64(idle_ns, slow_ns / 2);
    /* An event adds half as much again after a kernel as it does after another event. */
    int64_t events_ns = event_ns * 3 / 2;
    int64_t cost_ns = max_i64(reading_ns - max_i64(idle_ns, events_ns), 0);
    if (!pair->predicted)
        return cost_ns;

    /* Where the thread was held up, the reading is only a bound, and the prediction fills in. */
    int64_t least_ns = cost_ns;
    int64_t most_ns = idle_ns > slow_ns ? max_i64(reading_ns - events_ns, cost_ns) : cost_ns;
    bool end_unseen = pair->end_ns <= pair->closed_ns + slow_ns;
    if (end_unseen && pair->closed_ns - pair->returned_ns > slow_ns)
        least_ns = 0;
    return clamp_i64(pair->predicted_ns, least_ns, most_ns);
}

static int64_t span_of(const struct stretch *stretch)
{
    return max_i64(stretch->to_ns - stretch->from_ns, 0);
}

int64_t stretch_solid_from_ns(const struct stretch *stretch, int64_t queued_ns, int64_t stall_ns)
{
    if (stall_ns == 0)
        return queued_ns;
    int64_t from_ns = max_i64(queued_ns, stretch->from_ns) + stall_ns;
    bool overran = stretch->to_ns - from_ns > (2 * stretch->predicted_ns) + PLAINLY_WRONG_NS;
    return overran ? from_ns : stretch->to_ns;
}

int64_t stretch_solid_ns(const struct stretch *stretch)
{
    return clamp_i64(stretch->to_ns - stretch->solid_from_ns, 0, span_of(stretch)) -
           stretch->solid_absent_ns;
}

int64_t stretch_cost_ns(const struct stretch *stretch, struct corrections *corrections)
{
    int64_t span_ns = span_of(stretch) - stretch->absent_ns;
    int64_t solid_ns = stretch_solid_ns(stretch);
    if (solid_ns == span_ns)
        return span_ns;

    int64_t owed_ns = corrections->owed_ns;
    int64_t wanted_ns = stretch->predicted_ns + owed_ns;
    int64_t cost_ns = clamp_i64(wanted_ns, solid_ns, span_ns);
    /* What the timestamps cut off or add can pay corrections off, and never creates new ones. */
    corrections->owed_ns = clamp_i64(wanted_ns - cost_ns, min_i64(owed_ns, 0), max_i64(owed_ns, 0));
    /* A steady load's noise goes both ways, and counting only one would raise its bill. */
    if (stretch->predicted_ns > span_ns + (span_ns / 4)) {
        int64_t cut_ns = max_i64(wanted_ns - cost_ns - corrections->owed_ns, 0);
        corrections->cut_ns = min_i64(corrections->cut_ns + cut_ns, MOST_OWED_NS);
    }
    return cost_ns;
}

void stretch_correct(const struct stretch *next, struct sample sample,
                     struct corrections *corrections)
{
    int64_t length_ns = max_i64(sample.to_ns - sample.from_ns, 1);
    int64_t unseen_ns = clamp_i64(next->solid_from_ns - sample.from_ns, 0, length_ns);
    double part = (double)unseen_ns / (double)length_ns;
    int64_t due_ns = (int64_t)((double)sample.correction_ns * part);
    int64_t taken_ns = clamp_i64(-due_ns, 0, corrections->cut_ns);
    corrections->cut_ns -= taken_ns;
    corrections->owed_ns =
        clamp_i64(corrections->owed_ns + due_ns + taken_ns, -MOST_OWED_NS, MOST_OWED_NS);
}

int64_t gpu_clock_read(const struct gpu_clock *clock, int64_t since_base_ns)
{
    return clock->base_ns + since_base_ns - (since_base_ns / CLOCK_LAG_ONE_IN);
}

void gpu_clock_bound(struct gpu_clock *clock, int64_t since_base_ns, int64_t earliest_ns,
                     int64_t latest_ns)
{
    int64_t read_ns = gpu_clock_read(clock, since_base_ns);
    clock->base_ns += clamp_i64(read_ns, earliest_ns, latest_ns) - read_ns;
}

#include "policy/grant.h"

#include "policy/budget.h"

#define LONGEST_STEP_NS (5 * BUDGET_TURN_NS)
/* Bounds the debt when work that joined a cover turns out not to overlap. */
#define MOST_JOINED_NS (8 * BUDGET_TURN_NS)

enum {
    MOST_STREAMS = 64
};

/* Room for a step that is dearer than the last, or predicted to be. */
static int64_t with_margin(int64_t ns)
{
    return ns + min_i64(ns, LONGEST_STEP_NS);
}

struct grant grant_for(struct step last, int64_t launch_ns, int streams)
{
    int64_t step_ns = clamp_i64(last.wall_ns, last.busiest_stream_ns, last.predicted_ns);
    if (step_ns >= launch_ns / 2 && step_ns > 0 && step_ns <= LONGEST_STEP_NS)
        return (struct grant){step_ns, with_margin(last.predicted_ns)};
    int64_t piece_ns = max_i64(launch_ns, BUDGET_TURN_NS);
    return (struct grant){piece_ns, piece_ns * streams};
}

struct overlap overlap_learn(struct overlap overlap, int64_t ran_ns, int64_t billed_ns)
{
    overlap.ran_ns += max_i64(ran_ns, 0);
    overlap.billed_ns += billed_ns;
    if (overlap.billed_ns > max_i64(LONGEST_STEP_NS, 4 * ran_ns))
        overlap = (struct overlap){overlap.ran_ns / 2, overlap.billed_ns / 2};
    return overlap;
}

/* Up to a sixteenth over a whole number is taken for rounding at the ends of stretches. */
int overlap_streams(struct overlap overlap)
{
    int64_t billed_ns = max_i64(overlap.billed_ns, 1);
    return (int)clamp_i64(1 + ((overlap.ran_ns - (billed_ns / 16)) / billed_ns), 1, MOST_STREAMS);
}

int64_t grant_turn_ns(struct grant grant)
{
    return max_i64(grant.gpu_ns, BUDGET_TURN_NS);
}

void cover_start(struct cover *cover, struct grant grant, int64_t now_ns)
{
    *cover = (struct cover){.until_ns = now_ns + grant.gpu_ns, .number = cover->number + 1};
}

bool cover_join(struct cover *cover, struct grant grant, int64_t now_ns, unsigned *last_number)
{
    if (*last_number == cover->number || now_ns + (grant.gpu_ns / 2) > cover->until_ns ||
        cover->joined_ns + grant.gpu_ns > MOST_JOINED_NS)
        return false;
    cover->joined_ns += grant.gpu_ns;
    *last_number = cover->number;
    return true;
}

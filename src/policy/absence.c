#include "policy/absence.h"

/* Well above an event's usual delay. No round of time slices is as long as the second. */
#define SHORTEST_NS (60 * MICROSECOND_NS)
#define LONGEST_NS (100 * MILLISECOND_NS)
#define DISTRUST_NS (10 * SECOND_NS)
#define LATELY_NS (100 * MILLISECOND_NS)
/* A context that gets the GPU back keeps it for longer than this, while it has work. */
#define SHORTEST_SLICE_NS (3 * ABSENCE_ASK_EVERY_NS / 2)

/* Only timed launches can refute an absence, and they are a few in a hundred. */
enum {
    DOUBTS_OF_ONE_REFUTATION = 32,
    DOUBTS_OF_A_LATE_END = 8,
    DOUBTS_OF_A_SLOW_EVENT = 4,
    MOST_DOUBTS = 4 * DOUBTS_OF_ONE_REFUTATION
};

static unsigned kept(const struct absences *absences)
{
    return absences->count < ABSENCES_KEPT ? absences->count : ABSENCES_KEPT;
}

static unsigned place(const struct absences *absences, unsigned back)
{
    return (absences->count - 1 - back) % ABSENCES_KEPT;
}

static bool stays_trusted(struct absences *absences, int64_t now_ns)
{
    if (absences->doubts <= MOST_DOUBTS)
        return true;
    *absences = (struct absences){.present_ns = absences->present_ns,
                                  .distrusted_until_ns = now_ns + DISTRUST_NS};
    return false;
}

int64_t absences_note(struct absences *absences, int64_t asked_ns, int64_t reached_ns)
{
    asked_ns = max_i64(asked_ns, absences->present_ns);
    int64_t unseen_ns = min_i64(asked_ns - absences->present_ns, 2 * ABSENCE_ASK_EVERY_NS);
    bool follows = absences->count > 0 && unseen_ns < SHORTEST_SLICE_NS &&
                   absences->ring[place(absences, 0)].to_ns == absences->present_ns;
    absences->present_ns = max_i64(asked_ns, reached_ns);
    if (reached_ns - asked_ns < SHORTEST_NS) {
        absences->sightings_ns[absences->sighting_count++ % ABSENCE_SIGHTINGS_KEPT] = reached_ns;
        return 0;
    }
    if (reached_ns - asked_ns > LONGEST_NS || asked_ns < absences->distrusted_until_ns)
        return 0;
    /* One short wait after another is a platform whose events are slow. */
    if (follows && reached_ns - asked_ns < SHORTEST_SLICE_NS)
        absences->doubts += DOUBTS_OF_A_SLOW_EVENT;
    absences->doubts -= absences->doubts > 0;
    if (!stays_trusted(absences, reached_ns))
        return 0;
    struct absence absence = {asked_ns - (unseen_ns / 2), reached_ns, asked_ns, follows};
    absences->ring[absences->count++ % ABSENCES_KEPT] = absence;
    return absence.to_ns - absence.from_ns;
}

void absences_refute(struct absences *absences, struct own_launch launch)
{
    for (unsigned back = 0; back < kept(absences); back++) {
        struct absence *absence = &absences->ring[place(absences, back)];
        if (absence->to_ns < launch.began_ns)
            break;
        int64_t waited_ns = launch.ended_ns - absence->asked_ns;
        bool cut_a_slice_short =
            absence->follows && absence->asked_ns > launch.began_ns + SHORTEST_SLICE_NS;
        if (waited_ns <= SHORTEST_NS || absence->from_ns == absence->to_ns ||
            (absence->to_ns < launch.ended_ns && !cut_a_slice_short))
            continue;
        absence->from_ns = absence->to_ns;
        /* A launch that was nearly done when the context lost the GPU also ends with the absence,
         * but late. That speaks against the method only if it is the rule. */
        bool ended_late = !cut_a_slice_short && launch.overrun_ns >= waited_ns / 2;
        absences->doubts += ended_late ? DOUBTS_OF_A_LATE_END : DOUBTS_OF_ONE_REFUTATION;
    }
    stays_trusted(absences, launch.ended_ns);
}

struct presence_span absences_next_span(const struct absences *absences, int64_t from_ns,
                                        int64_t to_ns)
{
    unsigned later = 0;
    while (later < kept(absences) && absences->ring[place(absences, later)].to_ns > from_ns)
        later++;
    while (later-- > 0 && from_ns < to_ns) {
        const struct absence *absence = &absences->ring[place(absences, later)];
        if (absence->from_ns > from_ns)
            return (struct presence_span){from_ns, min_i64(absence->from_ns, to_ns)};
        from_ns = absence->to_ns;
    }
    return (struct presence_span){min_i64(from_ns, to_ns), to_ns};
}

int64_t absences_within_ns(const struct absences *absences, int64_t from_ns, int64_t to_ns)
{
    int64_t sum_ns = 0;
    for (unsigned back = 0; back < kept(absences); back++) {
        const struct absence *absence = &absences->ring[place(absences, back)];
        if (absence->to_ns <= from_ns)
            break;
        sum_ns += max_i64(min_i64(absence->to_ns, to_ns) - max_i64(absence->from_ns, from_ns), 0);
    }
    return sum_ns;
}

bool absences_are_common(const struct absences *absences, int64_t now_ns)
{
    return absences_within_ns(absences, now_ns - LATELY_NS, now_ns) > LATELY_NS / 100;
}

int64_t absences_discount_ns(const struct absences *absences, int64_t from_ns, int64_t to_ns,
                             int64_t predicted_ns)
{
    int64_t absent_ns = absences_within_ns(absences, from_ns, to_ns);
    int64_t slack_ns = min_i64(absent_ns, ABSENCE_ASK_EVERY_NS);
    int64_t cost_ns = to_ns - from_ns - absent_ns;
    return clamp_i64(predicted_ns, max_i64(cost_ns - slack_ns, 0), cost_ns + slack_ns);
}

static bool was_sighted(const struct absences *absences, int64_t from_ns, int64_t to_ns)
{
    for (unsigned i = 0; i < ABSENCE_SIGHTINGS_KEPT; i++) {
        if (absences->sightings_ns[i] > from_ns && absences->sightings_ns[i] < to_ns)
            return true;
    }
    return false;
}

bool absences_may_explain(const struct absences *absences, int64_t from_ns, int64_t to_ns,
                          int64_t predicted_ns)
{
    /* Below this, an error is as likely the launch's own, and could have gone either way. */
    int64_t least_ns = absences_within_ns(absences, from_ns, to_ns) ? 0 : ABSENCE_ASK_EVERY_NS;
    /* The launch itself may have run before the absence or after it. */
    int64_t margin_ns = predicted_ns + SHORTEST_NS;
    return absences_discount_ns(absences, from_ns, to_ns, predicted_ns) > predicted_ns + least_ns &&
           to_ns >= absences->distrusted_until_ns &&
           !was_sighted(absences, from_ns + margin_ns, to_ns - margin_ns);
}

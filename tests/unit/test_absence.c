/* Finding other processes' time slices by events that come late. */
#include "policy/absence.h"
#include "property.h"

#define START_NS (1000 * SECOND_NS)
#define PROMPT_NS (5 * MICROSECOND_NS)

/* One absence, from `START_NS` to a millisecond later. */
static struct absences with_one(void)
{
    struct absences absences = {.present_ns = START_NS};
    assert_int_equal(absences_note(&absences, START_NS, START_NS + MILLISECOND_NS), MILLISECOND_NS);
    return absences;
}

/* By a launch that took as long as was predicted. */
static void refute(struct absences *absences, int64_t began_ns, int64_t ended_ns)
{
    absences_refute(absences, (struct own_launch){began_ns, ended_ns, 0});
}

static void the_slices_found_add_up_to_those_taken(void)
{
    int64_t ours_ns = any_between(MILLISECOND_NS, 4 * MILLISECOND_NS);
    int64_t theirs_ns = any_between(MILLISECOND_NS, 10 * MILLISECOND_NS);
    int64_t round_ns = ours_ns + theirs_ns;
    struct absences absences = {0};
    int64_t found_ns = 0;
    for (int64_t at_ns = 0; at_ns < 1000 * round_ns;) {
        int64_t phase_ns = at_ns % round_ns;
        int64_t reached_ns = at_ns + PROMPT_NS + (phase_ns < ours_ns ? 0 : round_ns - phase_ns);
        found_ns += absences_note(&absences, START_NS + at_ns, START_NS + reached_ns);
        do
            at_ns += ABSENCE_ASK_EVERY_NS + any_between(0, 100 * MICROSECOND_NS);
        while (at_ns < reached_ns);
    }
    EXPECT_NEAR(found_ns / 1000, theirs_ns, ours_ns / 20);
}

static void an_event_that_is_prompt_or_far_too_late_shows_nothing(void **state)
{
    (void)state;
    struct absences absences = {0};
    assert_int_equal(absences_note(&absences, START_NS, START_NS + PROMPT_NS), 0);
    assert_int_equal(absences_note(&absences, START_NS + PROMPT_NS, START_NS + SECOND_NS), 0);
    assert_int_equal(absences_within_ns(&absences, 0, INT64_MAX), 0);
}

static void a_stretch_is_its_spans_and_its_absences(void)
{
    struct absences absences = {0};
    int64_t at_ns = START_NS;
    for (int64_t count = any_between(0, 3L * ABSENCES_KEPT); count > 0; count--) {
        int64_t asked_ns = at_ns + any_magnitude(0, MILLISECOND_NS);
        at_ns = asked_ns + any_magnitude(0, 5 * MILLISECOND_NS);
        absences_note(&absences, asked_ns, at_ns);
        if (one_in(20))
            refute(&absences, asked_ns, any_between(asked_ns, at_ns));
    }
    int64_t from_ns = any_between(START_NS - MILLISECOND_NS, at_ns);
    int64_t to_ns = any_between(from_ns, at_ns + MILLISECOND_NS);
    int64_t present_ns = 0;
    for (struct presence_span span = {from_ns, from_ns}; span.to_ns < to_ns;) {
        span = absences_next_span(&absences, span.to_ns, to_ns);
        EXPECT_BETWEEN(span.from_ns, from_ns, span.to_ns);
        present_ns += span.to_ns - span.from_ns;
    }
    EXPECT_EQUAL(present_ns + absences_within_ns(&absences, from_ns, to_ns), to_ns - from_ns);
}

static void a_launch_costs_its_span_less_the_absence(void **state)
{
    (void)state;
    const struct absences absences = with_one();
    const int64_t from_ns = START_NS - MILLISECOND_NS;
    const int64_t to_ns = START_NS + (2 * MILLISECOND_NS);
    const int64_t cost_ns = 2 * MILLISECOND_NS;
    assert_int_equal(absences_discount_ns(&absences, from_ns, to_ns, cost_ns + 7), cost_ns + 7);
    assert_int_equal(absences_discount_ns(&absences, from_ns, to_ns, 0),
                     cost_ns - ABSENCE_ASK_EVERY_NS);
    assert_int_equal(absences_discount_ns(&absences, from_ns, START_NS, 7), MILLISECOND_NS);
}

static void own_work_that_ends_meanwhile_refutes_an_absence(void **state)
{
    (void)state;
    struct absences absences = with_one();
    refute(&absences, 0, START_NS + (2 * MILLISECOND_NS));
    assert_int_equal(absences_within_ns(&absences, 0, INT64_MAX), MILLISECOND_NS);
    refute(&absences, 0, START_NS + (MILLISECOND_NS / 2));
    assert_int_equal(absences_within_ns(&absences, 0, INT64_MAX), 0);
}

static void events_that_queue_behind_own_work_are_not_believed_for_a_while(void **state)
{
    (void)state;
    struct absences absences = {0};
    int64_t at_ns = START_NS;
    for (int i = 0; i < 200; i++, at_ns += MILLISECOND_NS) {
        absences_note(&absences, at_ns, at_ns + MILLISECOND_NS);
        if (i % 10 == 0)
            refute(&absences, at_ns, at_ns + (MILLISECOND_NS / 2));
    }
    assert_int_equal(absences_within_ns(&absences, 0, INT64_MAX), 0);
    at_ns += 10 * SECOND_NS;
    assert_true(absences_note(&absences, at_ns, at_ns + MILLISECOND_NS) >= MILLISECOND_NS);
}

static bool is_trusted_with_late_ends(int one_absence_in)
{
    struct absences absences = {0};
    for (int i = 0; i < 500; i++) {
        int64_t at_ns = START_NS + (i * (3 * MILLISECOND_NS));
        int64_t back_ns = at_ns + MILLISECOND_NS;
        if (absences_note(&absences, at_ns, back_ns) == 0)
            return false;
        if (i % one_absence_in == 0)
            absences_refute(&absences,
                            (struct own_launch){at_ns - MILLISECOND_NS, back_ns, MILLISECOND_NS});
    }
    return true;
}

static void launches_that_end_late_with_an_absence_count_only_as_the_rule(void **state)
{
    (void)state;
    assert_true(is_trusted_with_late_ends(10));
    assert_false(is_trusted_with_late_ends(3));
}

static void an_overrun_may_be_an_absence_unless_the_context_was_seen_in_it(void **state)
{
    (void)state;
    const int64_t predicted_ns = 50 * MICROSECOND_NS;
    const int64_t end_ns = START_NS + (2 * MILLISECOND_NS);
    struct absences absences = {0};
    assert_false(
        absences_may_explain(&absences, START_NS, START_NS + (2 * predicted_ns), predicted_ns));
    /* The thread that sent this one was held up before it read the clock. */
    absences_note(&absences, START_NS + MILLISECOND_NS, START_NS + PROMPT_NS);
    absences_note(&absences, end_ns - predicted_ns - PROMPT_NS, end_ns - predicted_ns);
    assert_true(absences_may_explain(&absences, START_NS, end_ns, predicted_ns));
    assert_false(absences_may_explain(&absences, START_NS, end_ns + MILLISECOND_NS, predicted_ns));

    absences.distrusted_until_ns = end_ns + SECOND_NS;
    assert_false(absences_may_explain(&absences, START_NS, end_ns, predicted_ns));
}

static void a_small_overrun_may_be_the_start_of_a_known_absence(void **state)
{
    (void)state;
    const struct absences absences = with_one();
    const int64_t from_ns = START_NS - ABSENCE_ASK_EVERY_NS - (100 * MICROSECOND_NS);
    const int64_t to_ns = START_NS + MILLISECOND_NS;
    assert_true(absences_may_explain(&absences, from_ns, to_ns, 50 * MICROSECOND_NS));
    assert_false(absences_may_explain(&absences, from_ns, to_ns, MILLISECOND_NS));
}

static void events_that_are_always_slow_show_next_to_nothing(void)
{
    int64_t delay_ns = any_between(60 * MICROSECOND_NS, 550 * MICROSECOND_NS);
    struct absences absences = {0};
    int64_t found_ns = 0;
    for (int64_t at_ns = 0; at_ns < 10 * SECOND_NS;) {
        found_ns += absences_note(&absences, START_NS + at_ns, START_NS + at_ns + delay_ns);
        at_ns += (1 + (delay_ns / ABSENCE_ASK_EVERY_NS)) * ABSENCE_ASK_EVERY_NS;
    }
    EXPECT_BETWEEN(found_ns, 0, 10 * SECOND_NS / 200);
}

static void events_that_wait_for_each_kernel_of_a_graph_are_not_believed(void **state)
{
    (void)state;
    const int64_t kernel_ns = 2 * MILLISECOND_NS;
    struct absences absences = {0};
    int64_t at_ns = START_NS;
    for (int i = 0; i < 40; i++, at_ns += kernel_ns)
        absences_note(&absences, at_ns + (ABSENCE_ASK_EVERY_NS / 2), at_ns + kernel_ns);
    refute(&absences, START_NS, at_ns + kernel_ns);
    assert_int_equal(absences_within_ns(&absences, 0, INT64_MAX), 0);
    assert_int_equal(absences_note(&absences, at_ns, at_ns + kernel_ns), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(the_slices_found_add_up_to_those_taken, 200),
        cmocka_unit_test(an_event_that_is_prompt_or_far_too_late_shows_nothing),
        PROPERTY(a_stretch_is_its_spans_and_its_absences, 5000),
        cmocka_unit_test(a_launch_costs_its_span_less_the_absence),
        cmocka_unit_test(own_work_that_ends_meanwhile_refutes_an_absence),
        cmocka_unit_test(events_that_queue_behind_own_work_are_not_believed_for_a_while),
        cmocka_unit_test(launches_that_end_late_with_an_absence_count_only_as_the_rule),
        cmocka_unit_test(an_overrun_may_be_an_absence_unless_the_context_was_seen_in_it),
        cmocka_unit_test(a_small_overrun_may_be_the_start_of_a_known_absence),
        PROPERTY(events_that_are_always_slow_show_next_to_nothing, 50),
        cmocka_unit_test(events_that_wait_for_each_kernel_of_a_graph_are_not_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

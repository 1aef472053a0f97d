#include "policy/reading.h"
#include "property.h"

static int64_t any_moment_ns(void)
{
    return any_magnitude(SECOND_NS, 100000000 * SECOND_NS);
}

static int64_t any_event_ns(void)
{
    return any_between(500, 4000);
}

/* A launch on a stream that reaches its first event `wait_ns` after the call began. */
static struct pair pair_of(int64_t call_ns, int64_t wait_ns, int64_t reading_ns)
{
    int64_t called_ns = any_moment_ns();
    return (struct pair){.opened_ns = called_ns - any_between(0, 2000),
                         .called_ns = called_ns,
                         .returned_ns = called_ns + call_ns,
                         .closed_ns = called_ns + call_ns + any_between(0, 3000),
                         .start_ns = called_ns + wait_ns,
                         .end_ns = called_ns + wait_ns + reading_ns,
                         .predicted_ns = any_magnitude(0, SECOND_NS),
                         .predicted = one_in(2)};
}

static void on_a_busy_stream_only_the_events_are_taken_off(void)
{
    int64_t event_ns = any_event_ns();
    int64_t cost_ns = any_magnitude(1000, 100 * SECOND_NS);
    int64_t call_ns = any_magnitude(0, SECOND_NS);
    struct pair pair = pair_of(call_ns, call_ns + any_magnitude(0, SECOND_NS), cost_ns + event_ns);
    pair.runs_while_call = one_in(2);
    EXPECT_BETWEEN(pair_cost_ns(&pair, event_ns), cost_ns - (event_ns / 2), cost_ns);
}

static void on_an_idle_stream_the_wait_for_the_call_is_not_billed(void)
{
    int64_t event_ns = any_event_ns();
    int64_t cost_ns = any_magnitude(1000, SECOND_NS);
    int64_t call_ns = any_magnitude(event_ns, SECOND_NS);
    struct pair pair = pair_of(call_ns, 0, call_ns + cost_ns);
    pair.predicted_ns = cost_ns;
    EXPECT_NEAR(pair_cost_ns(&pair, event_ns), cost_ns, event_ns);
}

static void a_thread_held_up_before_the_second_event_is_billed_its_prediction(void)
{
    int64_t delay_ns = any_magnitude(MILLISECOND_NS, SECOND_NS);
    struct pair pair = pair_of(3000, 0, 3000 + delay_ns);
    pair.closed_ns = pair.end_ns;
    pair.predicted = true;
    pair.predicted_ns = any_magnitude(0, delay_ns / 2);
    EXPECT_EQUAL(pair_cost_ns(&pair, any_event_ns()), pair.predicted_ns);
}

static void work_that_runs_during_its_call_is_billed(void)
{
    int64_t cost_ns = any_magnitude(10 * MILLISECOND_NS, 100 * SECOND_NS);
    struct pair pair = pair_of(cost_ns, 0, cost_ns);
    pair.runs_while_call = true;
    EXPECT_BETWEEN(pair_cost_ns(&pair, any_event_ns()), cost_ns * 99 / 100, cost_ns);
}

static void a_pair_never_costs_more_than_it_reads(void)
{
    int64_t reading_ns = any_magnitude(0, SECOND_NS);
    int64_t wait_ns = any_magnitude(0, SECOND_NS) - any_magnitude(0, MILLISECOND_NS);
    struct pair pair = pair_of(any_magnitude(0, SECOND_NS), wait_ns, reading_ns);
    pair.closed_ns += any_magnitude(0, SECOND_NS);
    pair.runs_while_call = one_in(2);
    EXPECT_BETWEEN(pair_cost_ns(&pair, one_in(4) ? 0 : any_event_ns()), 0, reading_ns);
}

static struct stretch stretch_of(int64_t span_ns, int64_t solid_ns, int64_t predicted_ns)
{
    int64_t to_ns = any_moment_ns();
    return (struct stretch){.from_ns = to_ns - span_ns,
                            .to_ns = to_ns,
                            .solid_from_ns = to_ns - solid_ns,
                            .predicted_ns = predicted_ns};
}

static int64_t any_signed_ns(int64_t most_ns)
{
    return any_magnitude(0, most_ns) * (one_in(2) ? 1 : -1);
}

static void timestamps_bound_a_stretch_and_create_no_corrections(void)
{
    int64_t span_ns = any_signed_ns(SECOND_NS);
    int64_t solid_ns = any_signed_ns(SECOND_NS);
    struct stretch stretch = stretch_of(span_ns, solid_ns, any_magnitude(0, SECOND_NS));
    int64_t before_ns = any_signed_ns(100 * MILLISECOND_NS);
    struct corrections corrections = {.owed_ns = before_ns};
    int64_t most_ns = max_i64(span_ns, 0);
    EXPECT_BETWEEN(stretch_cost_ns(&stretch, &corrections), clamp_i64(solid_ns, 0, most_ns),
                   most_ns);
    EXPECT_BETWEEN(corrections.owed_ns, min_i64(before_ns, 0), max_i64(before_ns, 0));
}

static void corrections_are_billed_in_full_and_once(void)
{
    int64_t correction_ns = any_signed_ns(10 * MILLISECOND_NS);
    struct corrections corrections = {.owed_ns = correction_ns};
    int64_t beyond_predictions_ns = 0;
    for (int i = 0; i < 200; i++) {
        int64_t predicted_ns = any_between(100000, MILLISECOND_NS);
        struct stretch stretch = stretch_of(2 * predicted_ns, 0, predicted_ns);
        beyond_predictions_ns += stretch_cost_ns(&stretch, &corrections) - predicted_ns;
    }
    EXPECT_EQUAL(beyond_predictions_ns, correction_ns);
    EXPECT_EQUAL(corrections.owed_ns, 0);
}

static void a_prediction_that_was_too_high_comes_off_the_bill_once(void)
{
    int64_t true_ns = any_between(1000, MILLISECOND_NS);
    int64_t error_ns = any_between(true_ns, 10 * true_ns);
    struct stretch tight = stretch_of(true_ns, 0, true_ns + error_ns);
    struct stretch roomy = stretch_of(100 * true_ns, 0, true_ns);
    struct sample sample = {tight.from_ns - 1000, tight.from_ns, -error_ns};
    struct corrections corrections = {0};
    bool sample_first = one_in(2);
    if (sample_first)
        stretch_correct(&tight, sample, &corrections);
    EXPECT_EQUAL(stretch_cost_ns(&tight, &corrections), true_ns);
    if (!sample_first)
        stretch_correct(&tight, sample, &corrections);
    EXPECT_EQUAL(stretch_cost_ns(&roomy, &corrections), true_ns);
    EXPECT_EQUAL(corrections.cut_ns, 0);
}

static void a_sample_corrects_only_what_the_timestamps_would_miss(void)
{
    struct stretch next = stretch_of(MILLISECOND_NS, 0, MILLISECOND_NS);
    struct sample sample = {.from_ns = next.from_ns - any_magnitude(1, MILLISECOND_NS),
                            .to_ns = next.from_ns,
                            .correction_ns = any_signed_ns(10 * MILLISECOND_NS)};
    struct corrections corrections = {0};
    stretch_correct(&next, sample, &corrections);
    EXPECT_EQUAL(corrections.owed_ns, sample.correction_ns);

    next.solid_from_ns = sample.from_ns - any_magnitude(0, SECOND_NS);
    stretch_correct(&next, sample, &corrections);
    EXPECT_EQUAL(corrections.owed_ns, sample.correction_ns);
}

static void one_rare_sample_cannot_starve_or_free_a_tenant_for_long(void)
{
    struct stretch next = stretch_of(MILLISECOND_NS, 0, MILLISECOND_NS);
    struct corrections corrections = {0};
    for (int i = 0; i < 10; i++) {
        struct sample sample = {next.from_ns - 1000, next.from_ns, any_signed_ns(INT64_MAX / 4)};
        stretch_correct(&next, sample, &corrections);
        EXPECT_NEAR(corrections.owed_ns, 0, SECOND_NS);
    }
}

static void bounding_moves_the_clock_as_little_as_it_must(void)
{
    struct gpu_clock clock = {any_moment_ns()};
    int64_t since_ns = any_signed_ns(1000 * SECOND_NS);
    int64_t read_ns = gpu_clock_read(&clock, since_ns);
    int64_t earliest_ns = read_ns + any_signed_ns(SECOND_NS);
    int64_t latest_ns = earliest_ns + any_magnitude(0, SECOND_NS);
    gpu_clock_bound(&clock, since_ns, earliest_ns, latest_ns);
    EXPECT_EQUAL(gpu_clock_read(&clock, since_ns), clamp_i64(read_ns, earliest_ns, latest_ns));
}

/* One event in ten is on an idle stream, and so is known to the microsecond from below. */
static void the_clock_follows_a_crystal_that_drifts(void)
{
    int64_t drift_ppm = any_between(-50, 50);
    int64_t began_ns = any_moment_ns();
    struct gpu_clock clock = {began_ns};
    for (int64_t step = 1; step < 5000; step++) {
        int64_t host_ns = step * MILLISECOND_NS;
        int64_t gpu_ns = host_ns + (host_ns * drift_ppm / WHOLE_PPM);
        int64_t queued_ns = step % 10 == 0 ? 1000 : any_between(1000, 50 * MILLISECOND_NS);
        int64_t true_ns = began_ns + host_ns;
        gpu_clock_bound(&clock, gpu_ns, true_ns - queued_ns, true_ns + MILLISECOND_NS);
        EXPECT_NEAR(gpu_clock_read(&clock, gpu_ns), true_ns, 10 * MICROSECOND_NS);
    }
}

static void stalls_are_never_solid_and_hide_no_long_launch(void)
{
    int64_t predicted_ns = any_magnitude(1, 10 * MILLISECOND_NS);
    int64_t stall_ns = any_magnitude(1, SECOND_NS);
    int64_t surprise_ns = one_in(2) ? 0 : any_between(20 * MILLISECOND_NS, SECOND_NS);
    struct stretch stretch = stretch_of(predicted_ns + stall_ns + surprise_ns, 0, predicted_ns);
    stretch.solid_from_ns = stretch_solid_from_ns(&stretch, stretch.from_ns, stall_ns);
    struct corrections corrections = {0};
    EXPECT_EQUAL(stretch_cost_ns(&stretch, &corrections), predicted_ns + surprise_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(on_a_busy_stream_only_the_events_are_taken_off, 10000),
        PROPERTY(on_an_idle_stream_the_wait_for_the_call_is_not_billed, 10000),
        PROPERTY(a_thread_held_up_before_the_second_event_is_billed_its_prediction, 10000),
        PROPERTY(work_that_runs_during_its_call_is_billed, 10000),
        PROPERTY(a_pair_never_costs_more_than_it_reads, 50000),
        PROPERTY(timestamps_bound_a_stretch_and_create_no_corrections, 50000),
        PROPERTY(corrections_are_billed_in_full_and_once, 1000),
        PROPERTY(a_prediction_that_was_too_high_comes_off_the_bill_once, 1000),
        PROPERTY(a_sample_corrects_only_what_the_timestamps_would_miss, 5000),
        PROPERTY(one_rare_sample_cannot_starve_or_free_a_tenant_for_long, 1000),
        PROPERTY(bounding_moves_the_clock_as_little_as_it_must, 10000),
        PROPERTY(the_clock_follows_a_crystal_that_drifts, 100),
        PROPERTY(stalls_are_never_solid_and_hide_no_long_launch, 5000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

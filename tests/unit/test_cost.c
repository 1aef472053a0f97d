#include "policy/cost.h"
#include "property.h"

static struct cost after_steady(struct cost cost, int64_t measured_ns, int samples)
{
    while (samples-- > 0)
        cost = cost_learn(cost, measured_ns);
    return cost;
}

static void the_prediction_lies_among_the_samples(void)
{
    struct cost cost = {0};
    int64_t least_ns = INT64_MAX;
    int64_t most_ns = 0;
    EXPECT_EQUAL(cost_chance(cost, COST_AT_STAKE), CHANCE_ALWAYS);
    for (int64_t left = any_magnitude(1, 2000); left > 0; left--) {
        int64_t measured_ns = any_magnitude(0, 3600 * SECOND_NS);
        least_ns = min_i64(least_ns, measured_ns);
        most_ns = max_i64(most_ns, measured_ns);
        cost = cost_learn(cost, measured_ns);
        EXPECT_BETWEEN(cost.mean_ns, least_ns - (least_ns / 1000), most_ns + (most_ns / 1000));
        EXPECT_BETWEEN(cost_chance(cost, COST_AT_STAKE), CHANCE_LEAST, CHANCE_ALWAYS);
    }
}

static void the_prediction_follows_a_change_however_old_it_is(void)
{
    int64_t new_ns = any_magnitude(1000, SECOND_NS);
    int64_t old_ns = any_magnitude(new_ns / 100, new_ns * 100);
    struct cost cost = after_steady((struct cost){0}, old_ns, (int)any_magnitude(1, 70000));
    EXPECT_NEAR(after_steady(cost, new_ns, 200).mean_ns, new_ns, new_ns / 100);
}

static void longer_and_more_erratic_launches_are_timed_more_often(void)
{
    int64_t short_ns = any_magnitude(1000, 10000);
    struct cost steady = after_steady((struct cost){0}, short_ns, 100);
    struct cost longer = after_steady((struct cost){0}, any_magnitude(short_ns, SECOND_NS), 100);
    struct cost erratic = after_steady(cost_learn(steady, 5 * MILLISECOND_NS), short_ns, 100);
    EXPECT(cost_chance(steady, COST_AT_STAKE) < CHANCE_ALWAYS / 16);
    EXPECT(cost_chance(longer, COST_AT_STAKE) >= cost_chance(steady, COST_AT_STAKE));
    EXPECT(cost_chance(erratic, COST_AT_STAKE) > cost_chance(steady, COST_AT_STAKE));
    EXPECT_EQUAL(cost_chance(after_steady(steady, 100 * MILLISECOND_NS, 3), COST_AT_STAKE),
                 CHANCE_ALWAYS);
}

static void only_a_launch_long_steady_is_timed_less_at_ease(void)
{
    int64_t short_ns = any_magnitude(100, 1900);
    struct cost young = after_steady((struct cost){0}, short_ns, (int)any_between(3, 254));
    struct cost old = after_steady(young, short_ns, (int)any_magnitude(255, 5000));
    EXPECT_EQUAL(cost_chance(young, COST_AT_EASE), CHANCE_LEAST);
    EXPECT_EQUAL(cost_chance(old, COST_AT_EASE), CHANCE_LEAST_AT_EASE);
    EXPECT_EQUAL(cost_chance(old, COST_AT_STAKE), CHANCE_LEAST);
    EXPECT(cost_chance(cost_learn(old, 100 * MICROSECOND_NS), COST_AT_EASE) > CHANCE_LEAST);
}

static void a_launchs_expected_bill_is_its_cost_whatever_was_predicted(void)
{
    int64_t predicted_ns = any_magnitude(0, SECOND_NS);
    int64_t measured_ns = any_magnitude(0, 100 * SECOND_NS);
    int32_t chance = (int32_t)any_magnitude(CHANCE_LEAST_AT_EASE, CHANCE_ALWAYS);
    int64_t if_timed_ns = measured_ns + cost_correction_ns(predicted_ns, measured_ns, chance);
    int64_t weighted_ns = (if_timed_ns * chance) + (predicted_ns * (CHANCE_ALWAYS - chance));
    EXPECT_NEAR(weighted_ns / CHANCE_ALWAYS, measured_ns, 2);
}

/* The loop of a launching thread, on a load that repeats and whose first launch is the long one. */
static void sampling_bills_a_repeating_load_fairly(void)
{
    int64_t period = one_in(2) ? INT64_C(1) << any_between(1, 8) : any_between(2, 200);
    int64_t short_ns = any_magnitude(2000, 50000);
    int64_t long_ns = short_ns * any_between(1, period);
    uint32_t random = (uint32_t)any_between(1, UINT32_MAX);
    int32_t stride = cost_next_stride(&random);
    struct cost cost = {0};
    enum cost_stakes stakes = one_in(2) ? COST_AT_STAKE : COST_AT_EASE;
    int32_t chance = cost_chance(cost, stakes);
    int64_t true_ns = 0;
    int64_t billed_ns = 0;
    for (int64_t launch = 0; launch < 4000000; launch++) {
        int64_t cost_ns = launch % period == 0 ? long_ns : short_ns;
        true_ns += cost_ns;
        stride -= chance == CHANCE_ALWAYS ? 0 : chance;
        if (stride > 0 && chance < CHANCE_ALWAYS) {
            billed_ns += (int64_t)cost.mean_ns;
            continue;
        }
        stride += stride > 0 ? 0 : cost_next_stride(&random);
        billed_ns += cost_ns + cost_correction_ns((int64_t)cost.mean_ns, cost_ns, chance);
        cost = cost_learn(cost, cost_ns);
        chance = cost_chance(cost, stakes);
    }
    EXPECT_NEAR(billed_ns, true_ns, true_ns / 8);
}

static void strides_are_positive_and_average_one_certainty(void)
{
    uint32_t random = (uint32_t)any_magnitude(1, UINT32_MAX);
    int64_t sum = 0;
    for (int i = 0; i < 40000; i++) {
        int32_t stride = cost_next_stride(&random);
        EXPECT(stride > 0 && random != 0);
        sum += stride;
    }
    EXPECT_NEAR(sum / 40000, CHANCE_ALWAYS, CHANCE_ALWAYS / 50);
}

static void buckets_rise_with_size_and_part_sizes_that_differ_by_half(void)
{
    uint64_t size = (uint64_t)any_magnitude(0, INT64_MAX);
    EXPECT_BETWEEN(cost_size_bucket(size + 1) - cost_size_bucket(size), 0, 1);
    EXPECT(cost_size_bucket(size + (size / 2) + 1) > cost_size_bucket(size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(the_prediction_lies_among_the_samples, 500),
        PROPERTY(the_prediction_follows_a_change_however_old_it_is, 300),
        PROPERTY(longer_and_more_erratic_launches_are_timed_more_often, 500),
        PROPERTY(only_a_launch_long_steady_is_timed_less_at_ease, 200),
        PROPERTY(a_launchs_expected_bill_is_its_cost_whatever_was_predicted, 10000),
        PROPERTY(sampling_bills_a_repeating_load_fairly, 20),
        PROPERTY(strides_are_positive_and_average_one_certainty, 50),
        PROPERTY(buckets_rise_with_size_and_part_sizes_that_differ_by_half, 20000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

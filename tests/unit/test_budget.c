#include "policy/budget.h"
#include "property.h"

#define MOST_SAVED_NS (100 * MILLISECOND_NS)
#define YEAR_NS (SECOND_NS * 3600 * 24 * 365)

static uint32_t any_cap_ppm(void)
{
    return (uint32_t)any_magnitude(1000, WHOLE_PPM);
}

static int64_t earned_ns(int64_t wall_ns, uint32_t cap_ppm)
{
    return (int64_t)((double)wall_ns * cap_ppm / WHOLE_PPM);
}

static void wall_time_is_gpu_time_over_the_cap(void)
{
    uint32_t cap_ppm = (uint32_t)any_magnitude(1, WHOLE_PPM);
    int64_t gpu_ns = any_magnitude(0, 1000 * SECOND_NS);
    EXPECT_EQUAL(budget_wall_ns(gpu_ns, cap_ppm), gpu_ns * WHOLE_PPM / cap_ppm);
    EXPECT_EQUAL(budget_wall_ns(-gpu_ns, cap_ppm), -gpu_ns * WHOLE_PPM / cap_ppm);
}

/* It runs whenever it is out of debt, oversleeps a little, and learns each cost afterwards. */
static void a_busy_tenant_gets_its_cap_in_the_long_run(void)
{
    uint32_t cap_ppm = (uint32_t)any_magnitude(1000, 900000);
    int64_t longest_ns = any_magnitude(MILLISECOND_NS, 50 * MILLISECOND_NS);
    int64_t began_ns = any_magnitude(0, YEAR_NS);
    int64_t now_ns = began_ns;
    int64_t paid_until_ns = now_ns;
    int64_t used_ns = 0;
    while (used_ns < 20 * SECOND_NS) {
        if (now_ns < paid_until_ns)
            now_ns = paid_until_ns + any_between(0, 2 * MILLISECOND_NS);
        int64_t guess_ns = any_between(0, longest_ns);
        int64_t cost_ns = any_between(0, longest_ns);
        paid_until_ns = budget_charge(paid_until_ns, now_ns, guess_ns, cap_ppm);
        now_ns += cost_ns;
        paid_until_ns = budget_charge(paid_until_ns, now_ns, cost_ns - guess_ns, cap_ppm);
        used_ns += cost_ns;
    }
    EXPECT_NEAR(earned_ns(now_ns - began_ns, cap_ppm), used_ns, MOST_SAVED_NS);
}

static void neither_idleness_nor_refunds_save_more_than_100_ms(void)
{
    uint32_t cap_ppm = any_cap_ppm();
    int64_t now_ns = any_magnitude(0, YEAR_NS);
    int64_t paid_until_ns = one_in(2) ? INT64_MIN : now_ns - YEAR_NS;
    for (int64_t refunds = any_between(0, 3); refunds > 0; refunds--)
        paid_until_ns = budget_charge(paid_until_ns, now_ns, -any_magnitude(0, YEAR_NS), cap_ppm);

    int64_t piece_ns = any_magnitude(100 * MICROSECOND_NS, BUDGET_TURN_NS);
    int64_t burst_ns = 0;
    for (; paid_until_ns <= now_ns && burst_ns < SECOND_NS; burst_ns += piece_ns)
        paid_until_ns = budget_charge(paid_until_ns, now_ns, piece_ns, cap_ppm);
    EXPECT_BETWEEN(burst_ns, MOST_SAVED_NS / 2, MOST_SAVED_NS);
}

static void a_refund_undoes_a_charge_and_debt_is_carried(void)
{
    uint32_t cap_ppm = any_cap_ppm();
    int64_t now_ns = any_magnitude(0, YEAR_NS);
    int64_t paid_until_ns = now_ns + any_magnitude(0, YEAR_NS);
    int64_t gpu_ns = any_magnitude(0, 3600 * SECOND_NS);
    int64_t charged_ns = budget_charge(paid_until_ns, now_ns, gpu_ns, cap_ppm);
    EXPECT_NEAR(earned_ns(charged_ns - paid_until_ns, cap_ppm), gpu_ns, 2);
    EXPECT_EQUAL(budget_charge(charged_ns, now_ns, -gpu_ns, cap_ppm), paid_until_ns);
}

static void no_charge_wraps_around_into_savings(void)
{
    uint32_t cap_ppm = (uint32_t)any_magnitude(1, WHOLE_PPM);
    int64_t now_ns = any_magnitude(0, 10 * YEAR_NS);
    int64_t paid_until_ns = one_in(2) ? now_ns : INT64_MAX;
    for (int i = 0; i < 20; i++) {
        int64_t gpu_ns = one_in(4) ? INT64_MAX : any_magnitude(1, INT64_MAX);
        paid_until_ns = budget_charge(paid_until_ns, now_ns, gpu_ns, cap_ppm);
        EXPECT(paid_until_ns > now_ns);
    }
    EXPECT(budget_charge(now_ns, now_ns, INT64_MIN, cap_ppm) < now_ns);
}

static void a_new_cap_keeps_the_debt_and_drops_the_savings(void)
{
    uint32_t old_ppm = (uint32_t)any_between(PERCENT_PPM, WHOLE_PPM);
    uint32_t cap_ppm = (uint32_t)any_between(PERCENT_PPM, WHOLE_PPM);
    int64_t now_ns = any_magnitude(0, 10 * YEAR_NS);
    int64_t owed_ns = any_magnitude(0, 3600 * SECOND_NS);
    int64_t paid_until_ns = budget_charge(now_ns, now_ns, owed_ns, old_ppm);
    int64_t converted_ns = budget_convert(paid_until_ns, now_ns, old_ppm, cap_ppm);
    EXPECT_NEAR(earned_ns(converted_ns - now_ns, cap_ppm), owed_ns, 3);
    EXPECT_EQUAL(budget_convert(now_ns - owed_ns, now_ns, old_ppm, cap_ppm), now_ns);
    EXPECT_EQUAL(budget_convert(paid_until_ns, now_ns, old_ppm, 0), now_ns);
    EXPECT_EQUAL(budget_convert(paid_until_ns, now_ns, 0, cap_ppm), now_ns);
}

static void trimming_takes_savings_and_no_debt(void)
{
    uint32_t cap_ppm = (uint32_t)any_between(PERCENT_PPM, WHOLE_PPM);
    int64_t now_ns = YEAR_NS;
    int64_t owed_ns = any_between(-BUDGET_SAVINGS_NS, BUDGET_SAVINGS_NS);
    int64_t paid_until_ns = budget_charge(now_ns, now_ns, owed_ns, cap_ppm);
    int64_t trimmed_ns = budget_trim(paid_until_ns, now_ns, BUDGET_TURN_NS, cap_ppm);
    EXPECT_NEAR(earned_ns(trimmed_ns - now_ns, cap_ppm), max_i64(owed_ns, -BUDGET_TURN_NS), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(wall_time_is_gpu_time_over_the_cap, 10000),
        PROPERTY(a_busy_tenant_gets_its_cap_in_the_long_run, 200),
        PROPERTY(neither_idleness_nor_refunds_save_more_than_100_ms, 2000),
        PROPERTY(a_refund_undoes_a_charge_and_debt_is_carried, 10000),
        PROPERTY(no_charge_wraps_around_into_savings, 2000),
        PROPERTY(a_new_cap_keeps_the_debt_and_drops_the_savings, 10000),
        PROPERTY(trimming_takes_savings_and_no_debt, 10000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

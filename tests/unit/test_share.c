/* Who is light, and what part of a contended GPU is whose. */
#include "policy/turns/demand.h"
#include "policy/turns/share.h"
#include "seats.h"

static uint32_t percent_beside(struct seat own, struct company company)
{
    return share_weight_ppm(&own, company) / PERCENT_PPM;
}

static void those_with_no_guarantee_share_what_is_left(void **state)
{
    (void)state;
    const struct seat others[] = {waiting_seat(2, 50), waiting_seat(3, 0)};
    assert_int_equal(percent_beside(waiting_seat(1, 0), COMPANY_OF(others)), 25);
    assert_int_equal(percent_beside(waiting_seat(1, 30), COMPANY_OF(others)), 30);
}

static void a_guarantee_that_is_not_used_is_left_to_the_others(void **state)
{
    (void)state;
    struct seat others[] = {waiting_seat(2, 80)};
    assert_int_equal(percent_beside(waiting_seat(1, 0), COMPANY_OF(others)), 20);
    others[0].active_ns -= SEAT_PRESENT_NS;
    assert_int_equal(percent_beside(waiting_seat(1, 0), COMPANY_OF(others)), 100);
}

static void too_many_guarantees_shrink_alike_and_leave_one_percent(void **state)
{
    (void)state;
    const struct seat others[] = {waiting_seat(2, 100), waiting_seat(3, 50)};
    assert_int_equal(percent_beside(waiting_seat(1, 50), COMPANY_OF(others)), 25);
    assert_int_equal(percent_beside(waiting_seat(1, 0), COMPANY_OF(others)), 1);
}

static void more_processes_give_a_tenant_no_more(void **state)
{
    (void)state;
    const struct seat others[] = {waiting_seat(1, 0), waiting_seat(2, 0), waiting_seat(2, 0),
                                  waiting_seat(2, 0)};
    assert_int_equal(percent_beside(waiting_seat(1, 0), COMPANY_OF(others)), 50);
}

static void nested_tenants_divide_their_familys_share(void **state)
{
    (void)state;
    struct seat own = waiting_seat(1, 45);
    struct seat others[] = {waiting_seat(2, 15), waiting_seat(3, 0)};
    own.family = others[0].family = 9;
    own.pledge_ppm = others[0].pledge_ppm = 60 * PERCENT_PPM;
    assert_int_equal(percent_beside(own, COMPANY_OF(others)), 45);
    const struct seat family[] = {own, others[0]};
    assert_int_equal(percent_beside(others[1], COMPANY_OF(family)), 40);
}

static void the_clocks_may_wrap(void)
{
    struct seat own = waiting_seat(1, 0);
    struct seat other = waiting_seat(2, 0);
    int64_t lead_ns = any_between(-SECOND_NS, SECOND_NS);
    other.virtual_ns = (one_in(2) ? 0 : UINT64_C(1) << 63) + (uint64_t)any_between(-9999, 9999);
    own.virtual_ns = other.virtual_ns + (uint64_t)lead_ns;
    EXPECT_EQUAL(share_lead_ns(&own, &other), lead_ns);
}

static void a_newcomer_is_neither_owed_nor_owes_more_than_a_few_turns(void)
{
    struct seat own = waiting_seat(1, 0);
    struct seat others[] = {waiting_seat(2, 0)};
    own.rear_ns = own.virtual_ns = (uint64_t)any_magnitude(0, INT64_MAX / 2);
    others[0].rear_ns = others[0].virtual_ns = (uint64_t)any_magnitude(0, INT64_MAX / 2);
    share_align(&own, COMPANY_OF(others));
    EXPECT_BETWEEN(share_lead_ns(&own, &others[0]), -2 * SHARE_LEAD_NS, 4 * SHARE_LEAD_NS);
}

static void what_a_long_kernel_took_stays_owed(void **state)
{
    (void)state;
    struct seat own = waiting_seat(1, 0);
    struct seat others[] = {waiting_seat(2, 0)};
    others[0].virtual_ns = SECOND_NS;
    share_align(&own, COMPANY_OF(others));
    assert_int_equal(share_lead_ns(&own, &others[0]), -SECOND_NS);
}

static void a_light_tenant_takes_turns_only_for_a_guarantee_or_a_priority(void **state)
{
    (void)state;
    struct seat own = waiting_seat(1, 0);
    struct seat others[] = {waiting_seat(2, 50)};
    assert_false(share_needs_no_turn(&own, COMPANY_OF(others)));
    own.light = true;
    own.duty_ppm = 20 * PERCENT_PPM;
    assert_true(share_needs_no_turn(&own, COMPANY_OF(others)));
    others[0] = waiting_seat(2, 90);
    assert_false(share_needs_no_turn(&own, COMPANY_OF(others)));
    others[0] = waiting_seat(2, 0);
    others[0].priority = PRIORITY_HIGH;
    assert_false(share_needs_no_turn(&own, COMPANY_OF(others)));
}

static void a_tenant_is_short_only_by_others_slices(void **state)
{
    (void)state;
    struct seat own = waiting_seat(1, 80);
    own.weight_ppm = own.pledge_ppm;
    assert_true(share_falls_short(&own, 1000, 500, 500));
    assert_false(share_falls_short(&own, 1000, 500, 0));
    assert_false(share_falls_short(&own, 1000, 780, 200));
}

static struct demand after(struct demand demand, int milliseconds, int64_t used_percent,
                           int64_t blocked_percent)
{
    for (int i = 0; i < milliseconds; i++)
        demand = demand_learn(demand, MILLISECOND_NS, used_percent * MILLISECOND_NS / 100,
                              blocked_percent * MILLISECOND_NS / 100);
    return demand;
}

static void a_process_is_busy_by_use_or_by_waiting_and_not_by_one_request(void **state)
{
    (void)state;
    const struct demand fresh = {0};
    assert_false(after(fresh, 5000, 35, 35).busy);
    assert_false(after(fresh, 20, 100, 100).busy);
    assert_true(after(fresh, 40, 100, 0).busy);
    assert_true(after(fresh, 40, 10, 100).busy);

    struct demand busy = after(fresh, 40, 100, 0);
    assert_true(after(busy, 200, 0, 0).busy);
    assert_false(after(busy, 300, 0, 0).busy);
    assert_in_range(demand_duty_ppm(after(busy, 3000, 20, 0)), 19 * PERCENT_PPM, 21 * PERCENT_PPM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(those_with_no_guarantee_share_what_is_left),
        cmocka_unit_test(a_guarantee_that_is_not_used_is_left_to_the_others),
        cmocka_unit_test(too_many_guarantees_shrink_alike_and_leave_one_percent),
        cmocka_unit_test(more_processes_give_a_tenant_no_more),
        cmocka_unit_test(nested_tenants_divide_their_familys_share),
        PROPERTY(the_clocks_may_wrap, 2000),
        PROPERTY(a_newcomer_is_neither_owed_nor_owes_more_than_a_few_turns, 5000),
        cmocka_unit_test(what_a_long_kernel_took_stays_owed),
        cmocka_unit_test(a_light_tenant_takes_turns_only_for_a_guarantee_or_a_priority),
        cmocka_unit_test(a_tenant_is_short_only_by_others_slices),
        cmocka_unit_test(a_process_is_busy_by_use_or_by_waiting_and_not_by_one_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "policy/budget.h"
#include "policy/grant.h"
#include "property.h"

#define BURST_NS (100 * MILLISECOND_NS)

static struct step any_step(int64_t longest_ns)
{
    int64_t busiest_ns = any_magnitude(1, longest_ns);
    return (struct step){.predicted_ns = busiest_ns * any_between(1, 8),
                         .busiest_stream_ns = busiest_ns,
                         .wall_ns = any_magnitude(1, 10 * longest_ns)};
}

static void a_grant_is_never_empty_nor_much_more_than_a_burst(void)
{
    struct step last = one_in(4) ? (struct step){0} : any_step(1000 * SECOND_NS);
    int64_t launch_ns = any_magnitude(0, 1000 * SECOND_NS);
    struct grant grant = grant_for(last, launch_ns, 1);
    EXPECT_BETWEEN(grant.gpu_ns, max_i64(launch_ns / 2, 1), max_i64(launch_ns, BURST_NS));
    EXPECT(grant.predicted_ns >= grant.gpu_ns);
    EXPECT(grant_turn_ns(grant) >= grant.gpu_ns);
}

static void a_short_step_is_granted_whole_and_priced_with_its_overlap(void)
{
    struct step last = any_step(BUDGET_TURN_NS / 8);
    last.wall_ns = any_between(last.busiest_stream_ns, last.predicted_ns);
    struct grant grant = grant_for(last, any_between(0, last.busiest_stream_ns), 1);
    EXPECT(grant.predicted_ns >= last.predicted_ns);
    EXPECT_NEAR(grant.gpu_ns, last.wall_ns, last.wall_ns / 4);
}

static void a_steps_idle_time_is_not_asked_for(void)
{
    struct step last = any_step(BUDGET_TURN_NS / 8);
    last.wall_ns = last.predicted_ns + any_magnitude(0, SECOND_NS);
    EXPECT(grant_for(last, 1, 1).gpu_ns <= last.predicted_ns + (last.predicted_ns / 4));
}

static void a_thread_joins_each_cover_once_and_only_while_it_lasts(void)
{
    struct grant grant = grant_for((struct step){0}, any_magnitude(1, BUDGET_TURN_NS), 1);
    struct cover cover = {0};
    unsigned prompt = 0;
    unsigned late = 0;
    int64_t now_ns = any_magnitude(1, 100000000 * SECOND_NS);
    EXPECT(!cover_join(&cover, grant, now_ns, &prompt));
    for (int round = 0; round < 20; round++) {
        cover_start(&cover, grant, now_ns);
        EXPECT(cover_join(&cover, grant, now_ns, &prompt));
        EXPECT(!cover_join(&cover, grant, now_ns, &prompt));
        now_ns += grant.gpu_ns + any_magnitude(0, SECOND_NS);
        EXPECT(!cover_join(&cover, grant, now_ns, &late));
    }
}

static void what_joins_a_cover_unpaid_is_bounded_however_many_threads_ask(void)
{
    struct cover cover = {0};
    int64_t unpaid_ns = 0;
    cover_start(&cover, grant_for((struct step){0}, any_magnitude(1, 10 * SECOND_NS), 1), 0);
    for (int thread = 0; thread < 500; thread++) {
        unsigned last_number = 0;
        struct grant grant = grant_for(any_step(SECOND_NS), any_magnitude(1, SECOND_NS), 1);
        unpaid_ns += cover_join(&cover, grant, 0, &last_number) ? grant.gpu_ns : 0;
    }
    EXPECT_BETWEEN(unpaid_ns, 1, 2 * BURST_NS);
}

static void overlap_follows_the_streams_that_run_side_by_side(void)
{
    struct overlap overlap = {0};
    EXPECT_EQUAL(overlap_streams(overlap), 1);
    for (int phase = 0; phase < 3; phase++) {
        int streams = (int)any_between(1, 32);
        int64_t piece_ns = any_between(MILLISECOND_NS, 200 * MILLISECOND_NS);
        for (int round = 0; round < 1000; round++) {
            for (int stream = 0; stream < streams; stream++)
                overlap = overlap_learn(overlap, piece_ns, stream == 0 ? piece_ns : 0);
        }
        EXPECT_BETWEEN(overlap_streams(overlap), streams, (streams * 3 + 1) / 2);
    }
}

static void widening_lets_each_stream_launch_and_costs_no_more(void)
{
    int64_t launch_ns = any_magnitude(1, 10 * SECOND_NS);
    int streams = (int)any_between(1, 64);
    struct grant narrow = grant_for((struct step){0}, launch_ns, 1);
    struct grant wide = grant_for((struct step){0}, launch_ns, streams);
    EXPECT(wide.predicted_ns >= streams * launch_ns);
    EXPECT_EQUAL(wide.gpu_ns, narrow.gpu_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(a_grant_is_never_empty_nor_much_more_than_a_burst, 20000),
        PROPERTY(a_short_step_is_granted_whole_and_priced_with_its_overlap, 5000),
        PROPERTY(a_steps_idle_time_is_not_asked_for, 5000),
        PROPERTY(a_thread_joins_each_cover_once_and_only_while_it_lasts, 500),
        PROPERTY(what_joins_a_cover_unpaid_is_bounded_however_many_threads_ask, 300),
        PROPERTY(overlap_follows_the_streams_that_run_side_by_side, 100),
        PROPERTY(widening_lets_each_stream_launch_and_costs_no_more, 2000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "policy/timeline.h"
#include "property.h"

#include <pthread.h>
#include <string.h>

#define RING_NS ((int64_t)TIMELINE_BIN_NS * TIMELINE_BINS)

enum {
    WINDOW_US = 50000,
    RACERS = 4
};

static struct timeline timeline;

/* Empties the timeline, and returns a moment at which to start. */
static int64_t begin(void)
{
    memset(&timeline, 0, sizeof timeline);
    return any_magnitude(0, 100000000 * SECOND_NS);
}

static int64_t add_solid(int64_t from_ns, int64_t length_ns, int64_t now_ns)
{
    return timeline_add(&timeline, (struct interval){from_ns, from_ns + length_ns, length_ns},
                        now_ns);
}

/* A bin cannot tell where in it work lay, so each ragged end of the union may cost up to a bin. */
static void overlapping_work_is_billed_as_its_union(void)
{
    static bool busy[WINDOW_US + 1];
    memset(busy, 0, sizeof busy);
    int64_t origin_ns = begin();
    int64_t billed_ns = 0;
    for (int64_t left = any_magnitude(1, 200); left > 0; left--) {
        int64_t length_us = any_magnitude(1, WINDOW_US / 4);
        int64_t from_us = any_between(0, WINDOW_US - length_us);
        memset(busy + from_us, 1, (size_t)length_us);
        billed_ns += add_solid(origin_ns + (from_us * MICROSECOND_NS), length_us * MICROSECOND_NS,
                               origin_ns + (WINDOW_US * MICROSECOND_NS));
    }
    int64_t union_ns = 0;
    int64_t ends = 0;
    for (size_t us = 0; us < WINDOW_US; us++) {
        union_ns += busy[us] * MICROSECOND_NS;
        ends += busy[us] && !busy[us + 1] ? 2 : 0;
    }
    EXPECT_BETWEEN(billed_ns, union_ns, union_ns + (ends * TIMELINE_BIN_NS));
}

static void work_in_turn_adds_up_over_many_laps(void)
{
    int64_t now_ns = begin();
    for (int i = 0; i < 300; i++) {
        int64_t from_ns = now_ns + (one_in(2) ? 0 : any_magnitude(0, 3 * RING_NS));
        now_ns = from_ns + any_magnitude(1, one_in(20) ? 3 * RING_NS : MILLISECOND_NS);
        int64_t busy_ns = one_in(2) ? now_ns - from_ns : any_between(0, now_ns - from_ns);
        struct interval work = {from_ns, now_ns, busy_ns};
        EXPECT_NEAR(timeline_add(&timeline, work, now_ns), busy_ns, 2);
    }
}

static void sparse_work_adds_up_until_the_time_is_full(void)
{
    int64_t from_ns = begin();
    int64_t span_ns = any_magnitude(MILLISECOND_NS, RING_NS / 2);
    int64_t now_ns = from_ns + span_ns;
    int64_t solid_ns = any_between(0, span_ns / 2);
    int64_t offered_ns = solid_ns;
    int64_t billed_ns = add_solid(from_ns + any_between(0, span_ns / 2), solid_ns, now_ns);
    for (int i = 0; i < 6; i++) {
        struct interval work = {from_ns, now_ns, any_between(0, span_ns / 2)};
        offered_ns += work.busy_ns;
        billed_ns += timeline_add(&timeline, work, now_ns);
        EXPECT_NEAR(billed_ns, min_i64(offered_ns, span_ns), 2 * (int64_t)TIMELINE_BIN_NS);
    }
}

static void work_older_than_the_ring_counts_in_full_and_disturbs_nothing(void)
{
    int64_t now_ns = begin() + (10 * RING_NS);
    int64_t length_ns = any_magnitude(MILLISECOND_NS, RING_NS / 2);
    int64_t from_ns = now_ns - length_ns;
    add_solid(from_ns, length_ns, now_ns);
    EXPECT_EQUAL(add_solid(from_ns - (any_between(1, 8) * RING_NS), length_ns, now_ns), length_ns);
    EXPECT_BETWEEN(add_solid(from_ns, length_ns, now_ns), 0, 2 * (int64_t)TIMELINE_BIN_NS);
}

static void no_input_or_garbage_bills_more_than_was_offered(void)
{
    int64_t now_ns = begin() + (2 * SECOND_NS);
    for (size_t i = 0; i < TIMELINE_BINS; i++)
        timeline.bins[i] = (uint32_t)any_magnitude(0, UINT32_MAX);
    for (int i = 0; i < 20; i++) {
        struct interval work = {now_ns - any_magnitude(0, 4 * SECOND_NS),
                                now_ns - any_magnitude(0, SECOND_NS),
                                any_magnitude(0, INT64_MAX) - 1000};
        int64_t most_ns = max_i64(min_i64(work.busy_ns, work.to_ns - work.from_ns), 0);
        EXPECT_BETWEEN(timeline_add(&timeline, work, now_ns), 0, most_ns);
    }
}

struct racer {
    pthread_t thread;
    int64_t from_ns;
    int64_t piece_ns;
    int64_t billed_ns;
};

static void *race(void *data)
{
    struct racer *racer = data;
    int64_t to_ns = racer->from_ns + (RING_NS / 2);
    for (int64_t at_ns = racer->from_ns; at_ns < to_ns; at_ns += racer->piece_ns)
        racer->billed_ns += add_solid(at_ns, min_i64(racer->piece_ns, to_ns - at_ns), to_ns);
    return NULL;
}

static void threads_that_bill_the_same_time_share_one_bill(void)
{
    struct racer racers[RACERS];
    int64_t from_ns = begin() / TIMELINE_BIN_NS * TIMELINE_BIN_NS;
    int64_t billed_ns = 0;
    for (size_t i = 0; i < RACERS; i++) {
        racers[i] = (struct racer){.from_ns = from_ns, .piece_ns = any_between(500, 5000)};
        EXPECT_EQUAL(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    for (size_t i = 0; i < RACERS; i++) {
        pthread_join(racers[i].thread, NULL);
        billed_ns += racers[i].billed_ns;
    }
    EXPECT_EQUAL(billed_ns, RING_NS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(overlapping_work_is_billed_as_its_union, 500),
        PROPERTY(work_in_turn_adds_up_over_many_laps, 200),
        PROPERTY(sparse_work_adds_up_until_the_time_is_full, 500),
        PROPERTY(work_older_than_the_ring_counts_in_full_and_disturbs_nothing, 500),
        PROPERTY(no_input_or_garbage_bills_more_than_was_offered, 300),
        PROPERTY(threads_that_bill_the_same_time_share_one_bill, 30),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

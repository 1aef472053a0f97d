#include "policy/queue.h"
#include "property.h"

static struct queue any_queue(void)
{
    struct queue queue = {.predicted_ns = any_magnitude(0, 100 * SECOND_NS),
                          .timed = (int)any_magnitude(0, 200)};
    queue.unmeasured = (int)any_between(0, queue.timed);
    queue.unmeasured_alike = (int)any_between(0, queue.unmeasured);
    return queue;
}

static void a_launch_can_always_be_ready_behind_the_running_one(void)
{
    int timed = (int)any_between(0, 1);
    int unmeasured = (int)any_between(0, timed);
    struct queue queue = {any_magnitude(0, INT64_MAX), timed, unmeasured, unmeasured};
    EXPECT(queue_has_room(&queue, one_in(2)));
}

static void more_in_flight_never_makes_room(void)
{
    struct queue queue = any_queue();
    struct queue more = any_queue();
    struct queue both = {queue.predicted_ns + more.predicted_ns, queue.timed + more.timed,
                         queue.unmeasured + more.unmeasured,
                         queue.unmeasured_alike + more.unmeasured_alike};
    bool measured = one_in(2);
    EXPECT(queue_has_room(&queue, measured) >= queue_has_room(&both, measured));
    EXPECT(queue_has_room(&queue, true) >= queue_has_room(&queue, false));
}

static void work_in_flight_is_bounded_by_its_predicted_time(void)
{
    int64_t launch_ns = any_magnitude(100 * MICROSECOND_NS, 10 * SECOND_NS);
    struct queue queue = {0};
    for (; queue_has_room(&queue, true) && queue.timed < 100000; queue.timed++)
        queue.predicted_ns += launch_ns;
    EXPECT_BETWEEN(queue.predicted_ns, 2 * launch_ns, (75 * MILLISECOND_NS) + (2 * launch_ns));
}

static void launches_never_measured_are_bounded_by_their_number(void)
{
    bool alike = one_in(2);
    struct queue queue = {0};
    for (; queue_has_room(&queue, false) && queue.timed < 1000; queue.timed++) {
        queue.unmeasured++;
        queue.unmeasured_alike += alike;
    }
    EXPECT_BETWEEN(queue.timed, 2, alike ? 4 : 64);
}

static void work_is_overdue_only_after_its_time_and_not_much_later(void)
{
    int64_t predicted_ns = any_magnitude(0, 100000 * SECOND_NS);
    EXPECT_BETWEEN(queue_patience_ns(predicted_ns), predicted_ns + 1,
                   SECOND_NS + (10 * predicted_ns));
}

/* How many launches pass in this time, for a thread that tries every 10 ms. */
static int64_t released_within(int64_t wall_ns, int64_t predicted_ns, bool suspect)
{
    struct release release = {0};
    int64_t began_ns = any_magnitude(0, 100000000 * SECOND_NS);
    int64_t passed = 0;
    for (int64_t now_ns = began_ns; now_ns < began_ns + wall_ns; now_ns += 10 * MILLISECOND_NS) {
        while (passed < 1000000 && release_take(&release, now_ns, predicted_ns, suspect))
            passed++;
    }
    return passed;
}

/* It may be waiting for any of them, so the rate must not dwindle; it may be a long kernel, so the
 * rate must not soar. */
static void launches_pass_an_overdue_stream_at_a_steady_rate(void)
{
    int64_t seconds = any_magnitude(1, 300);
    int64_t wall_ns = seconds * SECOND_NS;
    int64_t predicted_ns = any_magnitude(0, 10 * SECOND_NS);
    int64_t suspects = released_within(wall_ns, predicted_ns, true);
    EXPECT_BETWEEN(suspects, seconds, 50 * seconds);
    EXPECT_BETWEEN(released_within(wall_ns, predicted_ns, false), suspects, 2000 * seconds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(a_launch_can_always_be_ready_behind_the_running_one, 1000),
        PROPERTY(more_in_flight_never_makes_room, 20000),
        PROPERTY(work_in_flight_is_bounded_by_its_predicted_time, 1000),
        PROPERTY(launches_never_measured_are_bounded_by_their_number, 10),
        PROPERTY(work_is_overdue_only_after_its_time_and_not_much_later, 1000),
        PROPERTY(launches_pass_an_overdue_stream_at_a_steady_rate, 200),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

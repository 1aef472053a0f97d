#include "base/clock.h"
#include "report/monitor.h"
#include "scratch.h"

#include <sys/resource.h>
#include <unistd.h>
#include <utime.h>

static const struct card_list no_cards;

static struct monitor *open_monitor(void)
{
    struct error error;
    struct monitor *monitor = monitor_open(scratch_directory, &error);
    assert_non_null(monitor);
    return monitor;
}

/* When the last snapshot was taken, and how long after the one before. */
static int64_t last_ns, window_ns;

static const struct snapshot *take(struct monitor *monitor, size_t alive, size_t ended)
{
    struct error error;
    const struct snapshot *snapshot = monitor_take_tenants(monitor, &no_cards, &error);
    assert_non_null(snapshot);
    EXPECT_EQUAL(snapshot->tenant_count, alive);
    EXPECT_EQUAL(snapshot->ended_count, ended);
    window_ns = snapshot->taken_ns - last_ns;
    last_ns = snapshot->taken_ns;
    return snapshot;
}

/* Lets that much time pass, and bills it. */
static void work(const struct player *player, int64_t duration_ns)
{
    int64_t start_ns = clock_now_ns();
    clock_wait_until(start_ns + duration_ns);
    struct interval interval = {start_ns, start_ns + duration_ns, duration_ns};
    EXPECT_EQUAL(account_bill(&player->account, interval, clock_now_ns()), duration_ns);
}

static void leave(struct player *player)
{
    presence_abandon(&player->presence);
    ledger_close(&player->presence.ledger);
}

static void expect_share(struct figure ppm, int64_t used_ns)
{
    uint64_t right_ppm = (uint64_t)(used_ns * WHOLE_PPM / window_ns);
    assert_true(ppm.known);
    assert_in_range(ppm.value + 1, right_ppm, right_ppm + 2);
}

static void use_before_the_first_snapshot_is_in_no_share(void **state)
{
    (void)state;
    struct player *player = scratch_join((struct limits){0}, 1);
    work(player, 3 * MILLISECOND_NS);
    struct monitor *monitor = open_monitor();
    const struct snapshot *snapshot = take(monitor, 1, 0);
    assert_false(snapshot->tenants[0].gpu_ppm.known);

    work(player, 2 * MILLISECOND_NS);
    snapshot = take(monitor, 1, 0);
    expect_share(snapshot->tenants[0].gpu_ppm, 2 * MILLISECOND_NS);
    expect_share(snapshot->tenants[0].throttled_ppm, 0);
    monitor_close(monitor);
}

static void a_new_tenant_counts_from_its_start(void **state)
{
    (void)state;
    struct monitor *monitor = open_monitor();
    take(monitor, 0, 0);
    work(scratch_join((struct limits){0}, 1), 2 * MILLISECOND_NS);
    const struct snapshot *snapshot = take(monitor, 1, 0);
    expect_share(snapshot->tenants[0].gpu_ppm, 2 * MILLISECOND_NS);
    monitor_close(monitor);
}

static void a_late_bill_is_spread_and_not_lost(void **state)
{
    (void)state;
    struct player *player = scratch_join((struct limits){0}, 1);
    struct monitor *monitor = open_monitor();
    int64_t held_ns = 30 * MILLISECOND_NS;
    take(monitor, 1, 0);
    int64_t now_ns = clock_now_ns();
    account_throttled(&player->account, now_ns - held_ns, now_ns);
    for (int64_t left_ns = held_ns; left_ns > 0;) {
        clock_sleep_ns(MILLISECOND_NS);
        const struct snapshot *snapshot = take(monitor, 1, 0);
        int64_t part_ns = min_i64(left_ns, window_ns);
        expect_share(snapshot->tenants[0].throttled_ppm, part_ns);
        left_ns -= part_ns;
    }
    EXPECT_EQUAL(take(monitor, 1, 0)->tenants[0].throttled_ppm.value, 0);
    monitor_close(monitor);
}

static void a_tenant_that_ends_leaves_its_final_counters(void **state)
{
    (void)state;
    struct player *first = scratch_join((struct limits){0}, 1);
    struct monitor *monitor = open_monitor();
    uint64_t life = take(monitor, 1, 0)->tenants[0].life;
    work(first, 2 * MILLISECOND_NS);
    leave(first);
    work(scratch_join((struct limits){0}, 1), MILLISECOND_NS);

    const struct snapshot *snapshot = take(monitor, 1, 1);
    EXPECT_EQUAL(snapshot->ended[0].life, life);
    EXPECT_EQUAL(snapshot->ended[0].gpu_ns.value, 2 * MILLISECOND_NS);
    expect_share(snapshot->ended[0].gpu_ppm, 2 * MILLISECOND_NS);
    assert_int_not_equal(snapshot->tenants[0].life, life);
    expect_share(snapshot->tenants[0].gpu_ppm, MILLISECOND_NS);
    take(monitor, 1, 0);
    monitor_close(monitor);
}

static void a_tenant_between_two_snapshots_is_there_if_it_was_noticed(void **state)
{
    (void)state;
    struct monitor *monitor = open_monitor();
    take(monitor, 0, 0);
    struct player *player = scratch_join((struct limits){0}, 1);
    /* However long this test is held up, the start is recent. */
    EXPECT_EQUAL(utime(scratch_directory, NULL), 0);
    monitor_notice(monitor);
    work(player, 2 * MILLISECOND_NS);
    leave(player);
    const struct snapshot *snapshot = take(monitor, 0, 1);
    expect_share(snapshot->ended[0].gpu_ppm, 2 * MILLISECOND_NS);
    monitor_close(monitor);
}

static void a_directory_that_has_not_changed_is_not_read_between_snapshots(void **state)
{
    (void)state;
    struct monitor *monitor = open_monitor();
    take(monitor, 0, 0);
    struct player *player = scratch_join((struct limits){0}, 1);
    EXPECT_EQUAL(utime(scratch_directory, &(struct utimbuf){0}), 0);
    monitor_notice(monitor);
    leave(player);
    take(monitor, 0, 0);
    monitor_close(monitor);
}

static void a_tenant_whose_record_was_removed_has_not_ended(void **state)
{
    (void)state;
    struct player *player = scratch_join((struct limits){0}, 1);
    struct monitor *monitor = open_monitor();
    take(monitor, 1, 0);
    EXPECT_EQUAL(unlink(player->presence.ledger.path), 0);
    take(monitor, 1, 0);
    leave(player);
    take(monitor, 0, 1);
    monitor_close(monitor);
}

static void descriptors_are_given_back(void **state)
{
    (void)state;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, limit.rlim_max});
    struct monitor *monitor = open_monitor();
    setrlimit(RLIMIT_NOFILE, &limit);
    for (int round = 0; round < 3; round++) {
        struct player *player = scratch_join((struct limits){0}, 1);
        take(monitor, 1, 0);
        leave(player);
        take(monitor, 0, 1);
    }
    monitor_close(monitor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(use_before_the_first_snapshot_is_in_no_share),
        SCRATCH_TEST(a_new_tenant_counts_from_its_start),
        SCRATCH_TEST(a_late_bill_is_spread_and_not_lost),
        SCRATCH_TEST(a_tenant_that_ends_leaves_its_final_counters),
        SCRATCH_TEST(a_tenant_between_two_snapshots_is_there_if_it_was_noticed),
        SCRATCH_TEST(a_directory_that_has_not_changed_is_not_read_between_snapshots),
        SCRATCH_TEST(a_tenant_whose_record_was_removed_has_not_ended),
        SCRATCH_TEST(descriptors_are_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

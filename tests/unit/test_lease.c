/* A tenant's life in the state directory. */
#include "base/clock.h"
#include "ledger/file.h"
#include "ledger/record.h"
#include "scratch.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>

enum {
    RACERS = 8
};

static struct ledger open_team(uint64_t memory_bytes)
{
    struct tenant_spec spec = {.name = "team", .limits.memory_bytes = memory_bytes};
    struct ledger ledger;
    struct error error;
    if (!ledger_open(&ledger, scratch_directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, &error))
        fail_msg("%s", error.text);
    return ledger;
}

struct census {
    int readable;
    int unreadable;
};

static void count_tenant(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    struct census *census = data;
    census->unreadable += unreadable != NULL;
    if (!view)
        return;
    census->readable++;
    EXPECT(view->gpu_count <= LEDGER_MOST_GPUS && view->member_count <= LEDGER_MOST_SLOTS);
    EXPECT(memchr(view->spec.name, 0, sizeof view->spec.name));
    EXPECT(memchr(view->spec.parent, 0, sizeof view->spec.parent));
}

static struct census take_census(void)
{
    struct census census = {0};
    struct error error;
    assert_true(ledger_visit(scratch_directory, count_tenant, &census, &error));
    return census;
}

static void a_tenant_keeps_its_limits_until_its_last_holder_leaves(void **state)
{
    (void)state;
    struct ledger first = open_team(100);
    struct ledger second = open_team(200);
    assert_true(first.created && !second.created);
    ledger_close(&first);
    assert_int_equal(ledger_spec(&second).limits.memory_bytes, 100);
    assert_false(scratch_view(&second)->attached);
    assert_int_equal(take_census().readable, 1);
    ledger_close(&second);
    assert_int_equal(scratch_file_count(), 0);
}

static void joining_alone_makes_nothing(void **state)
{
    (void)state;
    struct ledger ledger;
    struct error error;
    bool absent = false;
    assert_false(ledger_open(&ledger, scratch_directory, &(struct tenant_spec){.name = "team"},
                             LEDGER_JOIN, &absent, &error));
    assert_true(absent);
    assert_int_equal(scratch_file_count(), 0);
}

static void hold_team(void)
{
    open_team(100);
}

static void a_killed_tenants_record_is_swept_or_replaced(void **state)
{
    (void)state;
    scratch_kill_child(scratch_start_child(hold_team));
    assert_int_equal(scratch_file_count(), 1);
    assert_int_equal(take_census().readable, 0);
    assert_int_equal(scratch_file_count(), 0);

    scratch_kill_child(scratch_start_child(hold_team));
    struct ledger ledger = open_team(200);
    assert_int_equal(ledger_spec(&ledger).limits.memory_bytes, 200);
    ledger_close(&ledger);
}

static void stop_before_removing_team(void)
{
    assert_true(file_lock(open_team(100).lease_fd, RECORD_LEASE_BYTE, F_WRLCK));
}

static void a_process_stopped_while_removing_a_record_holds_nobody_up(void **state)
{
    (void)state;
    pid_t remover = scratch_start_child(stop_before_removing_team);
    int64_t began_ns = clock_now_ns();
    struct ledger ledger = open_team(200);
    assert_true(clock_now_ns() - began_ns < SECOND_NS);
    assert_int_equal(ledger_spec(&ledger).limits.memory_bytes, 200);
    scratch_kill_child(remover);
    assert_int_equal(take_census().readable, 1);
    ledger_close(&ledger);
}

struct racer {
    pthread_t thread;
    struct ledger ledger;
    struct error error;
    bool opened;
};

static pthread_barrier_t start_line;

/* Each lets go of the last round's tenant as the others open the next. */
static void *race(void *data)
{
    struct racer *racer = data;
    pthread_barrier_wait(&start_line);
    ledger_close(&racer->ledger);
    racer->opened =
        ledger_open(&racer->ledger, scratch_directory, &(struct tenant_spec){.name = "team"},
                    LEDGER_JOIN_OR_CREATE, NULL, &racer->error);
    return NULL;
}

static void racers_for_one_name_end_up_in_one_tenant(void **state)
{
    (void)state;
    static struct racer racers[RACERS];
    pthread_barrier_init(&start_line, NULL, RACERS);
    for (size_t round = 0; round < 300; round++) {
        for (size_t i = 0; i < RACERS; i++)
            assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
        for (size_t i = 0; i < RACERS; i++)
            pthread_join(racers[i].thread, NULL);
        for (size_t i = 0; i < RACERS; i++) {
            if (!racers[i].opened)
                fail_msg("%s", racers[i].error.text);
            assert_int_equal(racers[i].ledger.inode, racers[0].ledger.inode);
        }
        for (size_t i = round % 2; i < RACERS; i++)
            ledger_close(&racers[i].ledger);
    }
    ledger_close(&racers[0].ledger);
    assert_int_equal(scratch_file_count(), 0);
}

static void a_record_full_of_garbage_is_read_safely(void)
{
    assert_int_equal(scratch_make(NULL), 0);
    unsigned char *bytes =
        (unsigned char *)scratch_join((struct limits){0}, 0)->presence.ledger.record;
    int64_t first = any_magnitude(0, sizeof(struct record_header));
    for (int64_t left = any_magnitude(1, 20000); left > 0; left--)
        bytes[any_magnitude(first, offsetof(struct record, timelines))] =
            (unsigned char)any_between(0, UINT8_MAX);
    struct census census = take_census();
    EXPECT_EQUAL(census.readable + census.unreadable, 1);
    assert_int_equal(scratch_remove(NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_tenant_keeps_its_limits_until_its_last_holder_leaves),
        SCRATCH_TEST(joining_alone_makes_nothing),
        SCRATCH_TEST(a_killed_tenants_record_is_swept_or_replaced),
        SCRATCH_TEST(a_process_stopped_while_removing_a_record_holds_nobody_up),
        SCRATCH_TEST(racers_for_one_name_end_up_in_one_tenant),
        PROPERTY(a_record_full_of_garbage_is_read_safely, 200),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

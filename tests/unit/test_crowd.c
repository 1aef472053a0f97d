/* What a newcomer pays for those who came before it, counted in calls about locks. */
#include "base/clock.h"
#include "ledger/file.h"
#include "ledger/record.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CROWD = 200
};

static unsigned lock_calls;
static bool stalls; /* the next attempt at a lock takes seconds, and fails */

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    lock_calls += command == F_OFD_SETLK || command == F_OFD_GETLK;
    if (stalls && command == F_OFD_SETLK) {
        stalls = false;
        clock_sleep_ns(2100 * MILLISECOND_NS);
        errno = EAGAIN;
        return -1;
    }
    return (int)syscall(SYS_fcntl, fd, command, argument);
}

static void open_tenant(struct ledger *ledger, int number)
{
    struct tenant_spec spec = {0};
    struct error error;
    snprintf(spec.name, sizeof spec.name, "job-%d", number);
    if (!ledger_open(ledger, scratch_directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, &error))
        fail_msg("%s", error.text);
}

static void a_new_tenant_looks_at_few_of_the_others(void **state)
{
    (void)state;
    static struct ledger ledgers[CROWD];
    lock_calls = 0;
    for (int i = 0; i < CROWD; i++)
        open_tenant(&ledgers[i], i);
    assert_in_range(lock_calls / CROWD, 1, 40);
    for (int i = 0; i < CROWD; i++)
        ledger_close(&ledgers[i]);
}

static void killed_tenants_do_not_pile_up_in_a_crowd(void **state)
{
    (void)state;
    static struct ledger ledgers[CROWD];
    for (int i = 0; i < CROWD; i++)
        open_tenant(&ledgers[i], i);
    for (int i = 0; i < 2 * CROWD; i++) {
        struct ledger killed;
        open_tenant(&killed, CROWD + i);
        munmap(killed.record, RECORD_FILE_BYTES);
        close(killed.lease_fd);
    }
    assert_in_range(scratch_file_count(), CROWD + 1, CROWD + (CROWD / 2));
    for (int i = 0; i < CROWD; i++)
        ledger_close(&ledgers[i]);
}

/* As a killed process's locks do. */
static void drop_locks(struct presence *presence)
{
    assert_int_equal(fcntl(presence->lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}), 0);
    presence_abandon(presence);
}

static void a_new_process_tries_few_slots_and_reuses_those_of_the_dead(void **state)
{
    (void)state;
    static struct presence presences[CROWD];
    struct ledger ledger;
    struct error error;
    open_tenant(&ledger, 0);
    lock_calls = 0;
    for (int i = 0; i < CROWD; i++) {
        presences[i].ledger = ledger;
        assert_true(presence_enter(&presences[i], &error));
        assert_int_equal(presences[i].first_slot, i);
    }
    assert_in_range(lock_calls / CROWD, 1, 17);
    for (int i = 0; i < LEDGER_MOST_SLOTS; i++) {
        drop_locks(&presences[i % CROWD]);
        assert_true(presence_enter(&presences[i % CROWD], &error));
    }
    assert_in_range(record_slots_used(ledger.record), CROWD, 2 * CROWD);
    for (int i = 0; i < CROWD; i++)
        drop_locks(&presences[i]);
    ledger_close(&ledger);
}

static void a_race_lost_while_starved_of_a_core_is_run_again(void **state)
{
    (void)state;
    struct ledger ledger;
    stalls = true;
    open_tenant(&ledger, 0);
    assert_false(stalls);
    assert_true(ledger.created);
    ledger_close(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_new_tenant_looks_at_few_of_the_others),
        SCRATCH_TEST(killed_tenants_do_not_pile_up_in_a_crowd),
        SCRATCH_TEST(a_new_process_tries_few_slots_and_reuses_those_of_the_dead),
        SCRATCH_TEST(a_race_lost_while_starved_of_a_core_is_run_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/clock.h"
#include "base/futex.h"
#include "base/lock.h"
#include "property.h"

#include <errno.h>
#include <pthread.h>

/* Only a hang takes this long. */
#define AMPLE_NS (60 * SECOND_NS)

enum {
    THREADS = 8,
    ROUNDS = 20000,
    NAP_EVERY = 500
};

struct counter {
    struct lock lock;
    volatile int count;
    atomic_int changed_errnos;
};

/* A nap between the read and the write sends the others to sleep, even on one core. */
static void *count(void *input)
{
    struct counter *counter = input;
    errno = EDOM;
    for (int round = 0; round < ROUNDS; round++) {
        lock_take(&counter->lock);
        int seen = counter->count;
        if (round % NAP_EVERY == 0)
            clock_sleep_ns(10 * MICROSECOND_NS);
        counter->count = seen + 1;
        lock_release(&counter->lock);
    }
    counter->changed_errnos += errno != EDOM;
    return NULL;
}

static void one_thread_holds_it_at_a_time_and_errno_is_kept(void **state)
{
    (void)state;
    struct counter counter = {0};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, count, &counter), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    EXPECT_EQUAL(counter.count, THREADS * ROUNDS);
    EXPECT_EQUAL(counter.changed_errnos, 0);
}

static void *take(void *lock)
{
    lock_take(lock);
    return NULL;
}

static void a_waiter_gets_it_even_if_the_release_missed_its_wish(void **state)
{
    (void)state;
    struct lock lock = {0};
    pthread_t thread;
    lock_take(&lock);
    EXPECT_EQUAL(pthread_create(&thread, NULL, take, &lock), 0);
    while (!atomic_load(&lock.wanted))
        clock_sleep_ns(100 * MICROSECOND_NS);
    clock_sleep_ns(MILLISECOND_NS);
    atomic_store(&lock.held, 0);
    pthread_join(thread, NULL);
    EXPECT_EQUAL(atomic_load(&lock.held), 1);
}

/* It sleeps as a waiter does, but never wakes by itself. */
static void *sleep_until_woken(void *input)
{
    struct lock *lock = input;
    while (atomic_load(&lock->wanted))
        futex_wait(&lock->wanted, 1, AMPLE_NS);
    return NULL;
}

static void a_release_wakes_a_sleeper(void **state)
{
    (void)state;
    struct lock lock = {.held = 1, .wanted = 1};
    pthread_t thread;
    int64_t began_ns = clock_now_ns();
    EXPECT_EQUAL(pthread_create(&thread, NULL, sleep_until_woken, &lock), 0);
    clock_sleep_ns(20 * MILLISECOND_NS);
    lock_release(&lock);
    EXPECT_EQUAL(atomic_load(&lock.wanted), 0);
    pthread_join(thread, NULL);
    EXPECT(clock_now_ns() - began_ns < AMPLE_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_holds_it_at_a_time_and_errno_is_kept),
        cmocka_unit_test(a_waiter_gets_it_even_if_the_release_missed_its_wish),
        cmocka_unit_test(a_release_wakes_a_sleeper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

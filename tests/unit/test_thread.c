#include "base/clock.h"
#include "base/thread.h"
#include "property.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

/* Only a hang takes this long. */
#define AMPLE_NS (60 * SECOND_NS)

struct job {
    sem_t may_end, was_late;
    int64_t nap_ns;
    sigset_t mask;
    pthread_t thread, late_thread;
    void *late_output;
    atomic_int late_calls;
    atomic_bool has_begun;
    int output;
};

static void prepare(struct job *job, bool may_end)
{
    *job = (struct job){0};
    EXPECT_EQUAL(sem_init(&job->may_end, 0, may_end), 0);
    EXPECT_EQUAL(sem_init(&job->was_late, 0, 0), 0);
}

static void *work(void *input)
{
    struct job *job = input;
    job->thread = pthread_self();
    pthread_sigmask(SIG_BLOCK, NULL, &job->mask);
    job->has_begun = true;
    sem_wait(&job->may_end);
    clock_sleep_ns(job->nap_ns);
    return &job->output;
}

static void note_late(void *input, void *output)
{
    struct job *job = input;
    job->late_thread = pthread_self();
    job->late_output = output;
    job->late_calls++;
    sem_post(&job->was_late);
}

static enum errand_result run(struct job *job, int64_t patience_ns, void **output)
{
    return thread_run_errand((struct errand){work, job, note_late}, patience_ns, output);
}

static void a_thread_blocks_every_signal_and_its_starter_keeps_its_own_mask(void **state)
{
    (void)state;
    struct job job;
    pthread_t thread;
    sigset_t mask;
    prepare(&job, true);
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = EDOM;
    EXPECT_EQUAL(thread_start(&thread, work, &job), 0);
    EXPECT_EQUAL(errno, EDOM);
    pthread_join(thread, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number <= SIGRTMAX; number++) {
        bool reserved = number > SIGSYS && number < SIGRTMIN;
        if (!reserved && number != SIGKILL && number != SIGSTOP)
            EXPECT_EQUAL(sigismember(&job.mask, number), 1);
        EXPECT_EQUAL(sigismember(&mask, number) == 1, number == SIGUSR2);
    }
}

static void an_errand_in_time_gives_its_output_to_the_caller(void **state)
{
    (void)state;
    struct job job;
    void *output = NULL;
    prepare(&job, true);
    EXPECT_EQUAL(run(&job, AMPLE_NS, &output), ERRAND_DONE);
    EXPECT(output == &job.output);
    EXPECT(!pthread_equal(job.thread, pthread_self()));
    EXPECT_EQUAL(sigismember(&job.mask, SIGINT), 1);
    EXPECT_EQUAL(job.late_calls, 0);
}

static void an_errand_that_waits_for_its_caller_hands_its_output_on_later(void **state)
{
    (void)state;
    struct job job;
    void *output = &job;
    prepare(&job, false);
    EXPECT_EQUAL(run(&job, MILLISECOND_NS, &output), ERRAND_LATE);
    EXPECT(output == NULL);
    EXPECT_EQUAL(job.late_calls, 0);
    sem_post(&job.may_end);
    sem_wait(&job.was_late);
    EXPECT(job.late_output == &job.output);
    EXPECT(pthread_equal(job.late_thread, job.thread));
}

static pthread_key_t ending;

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void *work_and_post_at_exit(void *input)
{
    pthread_setspecific(ending, &((struct job *)input)->was_late);
    return work(input);
}

static void a_late_errand_needs_no_one_to_take_its_output(void **state)
{
    (void)state;
    struct job job;
    void *output = NULL;
    prepare(&job, false);
    EXPECT_EQUAL(pthread_key_create(&ending, post), 0);
    EXPECT_EQUAL(thread_run_errand((struct errand){work_and_post_at_exit, &job, NULL}, 0, &output),
                 ERRAND_LATE);
    sem_post(&job.may_end);
    EXPECT_EQUAL(sem_wait(&job.was_late), 0);
}

static void the_output_goes_to_exactly_one_taker(void)
{
    struct job job;
    void *output = NULL;
    prepare(&job, true);
    job.nap_ns = any_between(0, 100 * MICROSECOND_NS);
    enum errand_result result = run(&job, any_between(0, 300 * MICROSECOND_NS), &output);
    bool late = result == ERRAND_LATE;
    EXPECT(late || result == ERRAND_DONE);
    if (late)
        sem_wait(&job.was_late);
    EXPECT_EQUAL(job.late_calls, late);
    EXPECT(output == (late ? NULL : &job.output));
    EXPECT(job.late_output == (late ? &job.output : NULL));
}

static void *run_with_cancel_pending(void *result)
{
    struct job job = {0};
    void *output = NULL;
    sem_init(&job.may_end, 0, 1);
    pthread_cancel(pthread_self());
    *(enum errand_result *)result = run(&job, AMPLE_NS, &output);
    pthread_testcancel();
    return NULL;
}

static void an_errand_is_no_cancellation_point(void **state)
{
    (void)state;
    for (int round = 0; round < 100; round++) {
        pthread_t thread;
        void *ended = NULL;
        enum errand_result result = ERRAND_NOT_STARTED;
        EXPECT_EQUAL(pthread_create(&thread, NULL, run_with_cancel_pending, &result), 0);
        pthread_join(thread, &ended);
        EXPECT_EQUAL(result, ERRAND_DONE);
        EXPECT(ended == PTHREAD_CANCELED); // NOLINT(performance-no-int-to-ptr)
    }
}

/* No thread can have a stack that is larger than the address space. */
static void an_errand_with_no_thread_is_not_run(void **state)
{
    (void)state;
    struct job job;
    void *output = &job;
    pthread_attr_t usual;
    pthread_attr_t huge;
    prepare(&job, true);
    pthread_getattr_default_np(&usual);
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, SIZE_MAX / 4);
    EXPECT_EQUAL(pthread_setattr_default_np(&huge), 0);
    errno = EDOM;
    enum errand_result result = run(&job, AMPLE_NS, &output);
    int errno_after = errno;
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&usual);
    pthread_attr_destroy(&huge);
    EXPECT_EQUAL(result, ERRAND_NOT_STARTED);
    EXPECT_EQUAL(errno_after, EDOM);
    EXPECT(output == NULL);
    EXPECT(!job.has_begun);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_blocks_every_signal_and_its_starter_keeps_its_own_mask),
        cmocka_unit_test(an_errand_in_time_gives_its_output_to_the_caller),
        cmocka_unit_test(an_errand_that_waits_for_its_caller_hands_its_output_on_later),
        cmocka_unit_test(a_late_errand_needs_no_one_to_take_its_output),
        PROPERTY(the_output_goes_to_exactly_one_taker, 1000),
        cmocka_unit_test(an_errand_is_no_cancellation_point),
        cmocka_unit_test(an_errand_with_no_thread_is_not_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

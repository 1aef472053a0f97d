#include "base/thread.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/futex.h"

#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *data)
{
    int saved_errno = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return result;
}

enum {
    RUNNING,
    FINISHED,
    ABANDONED
};

/* Whoever does not change the state frees it. */
struct trip {
    struct errand errand;
    pthread_t thread;
    atomic_uint state;
};

static atomic_uint abandoned_count;

static bool leave_running(struct trip *trip, unsigned to)
{
    unsigned running = RUNNING;
    return atomic_compare_exchange_strong(&trip->state, &running, to);
}

static void *travel(void *data)
{
    struct trip *trip = data;
    void *output = trip->errand.job(trip->errand.input);
    if (leave_running(trip, FINISHED)) {
        futex_wake_all(&trip->state);
        return output;
    }
    if (trip->errand.late)
        trip->errand.late(trip->errand.input, output);
    free(trip);
    atomic_fetch_sub(&abandoned_count, 1);
    futex_wake_all(&abandoned_count);
    return NULL;
}

struct trip *thread_begin_errand(struct errand errand)
{
    struct trip *trip = alloc_zeroed(1, sizeof *trip);
    if (trip)
        trip->errand = errand;
    if (trip && thread_start(&trip->thread, travel, trip) == 0)
        return trip;
    free(trip);
    return NULL;
}

enum errand_result thread_end_errand(struct trip *trip, int64_t patience_ns, void **output)
{
    *output = NULL;
    if (!trip)
        return ERRAND_NOT_STARTED;
    pthread_t thread = trip->thread;
    int64_t until_ns = clock_now_ns() + patience_ns;
    for (int64_t left_ns = patience_ns; left_ns > 0 && atomic_load(&trip->state) == RUNNING;
         left_ns = until_ns - clock_now_ns())
        futex_wait(&trip->state, RUNNING, left_ns);
    atomic_fetch_add(&abandoned_count, 1);
    if (leave_running(trip, ABANDONED)) {
        pthread_detach(thread);
        return ERRAND_LATE;
    }
    atomic_fetch_sub(&abandoned_count, 1);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, output);
    pthread_setcancelstate(cancel_state, NULL);
    free(trip);
    return ERRAND_DONE;
}

enum errand_result thread_run_errand(struct errand errand, int64_t patience_ns, void **output)
{
    return thread_end_errand(thread_begin_errand(errand), patience_ns, output);
}

void thread_await_errands(int64_t patience_ns)
{
    int64_t until_ns = clock_now_ns() + patience_ns;
    for (unsigned count = 0; (count = atomic_load(&abandoned_count)) > 0 && patience_ns > 0;
         patience_ns = until_ns - clock_now_ns())
        futex_wait(&abandoned_count, count, patience_ns);
}

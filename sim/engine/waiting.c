#include "engine/waiting.h"

#include "base/clock.h"
#include "base/futex.h"
#include "machine/settings.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

/* A sleeper looks again this often, in case a process ahead of it has died. */
#define LONGEST_SLEEP_NS (5 * MILLISECOND_NS)
#define SHORTEST_TICK_NS (100 * MICROSECOND_NS)
#define LONGEST_TICK_NS MILLISECOND_NS

struct worker {
    void *(*run)(void *);
    bool started, parked;
    atomic_uint wakes;
};

static void *keep_time(void *unused);
static void *run_callbacks(void *unused);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct worker timekeeper = {.run = keep_time};
static struct worker caller = {.run = run_callbacks};
static _Thread_local bool calling_back;

/* Counts the changes that a sleeper could not have foreseen. */
static atomic_uint surprises;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A real sync spins and returns at once, so the kernel's timer slack is turned off meanwhile. */
static void sleep_until(int64_t time_ns)
{
    unsigned seen = surprises;
    driver_unlock();
    int64_t span_ns = min_i64(time_ns - clock_now_ns(), LONGEST_SLEEP_NS);
    if (span_ns > 0) {
        int slack_ns = prctl(PR_GET_TIMERSLACK);
        prctl(PR_SET_TIMERSLACK, 1UL);
        futex_wait(&surprises, seen, span_ns);
        prctl(PR_SET_TIMERSLACK, (unsigned long)slack_ns);
    }
    driver_lock();
}

void driver_start_thread(void *(*run)(void *))
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, run, NULL) != 0) {
        complain("cannot start a thread");
        abort();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, "simulated-gpu");
    pthread_detach(thread);
}

static void wake(struct worker *worker)
{
    if (worker->parked) {
        worker->parked = false;
        worker->wakes++;
        futex_wake_all(&worker->wakes);
    }
    if (!worker->started)
        driver_start_thread(worker->run);
    worker->started = true;
}

static void park(struct worker *worker)
{
    unsigned seen = worker->wakes;
    worker->parked = true;
    driver_unlock();
    futex_wait(&worker->wakes, seen, FUTEX_FOREVER);
    driver_lock();
}

static struct queue *due_callback(void)
{
    struct queue *queue = engine_active();
    while (queue && !(queue->head->kind == OP_CALLBACK && queue->state == HEAD_RUNNING))
        queue = queue->next_active;
    return queue;
}

void publish_and_wake(void)
{
    engine_publish();
    if (!engine_is_watched())
        return;
    wake(&timekeeper);
    if (due_callback())
        wake(&caller);
}

void advance_and_wake(void)
{
    engine_advance();
    publish_and_wake();
}

static void *keep_time(void *unused)
{
    driver_lock();
    for (;;) {
        advance_and_wake();
        int64_t now_ns = clock_now_ns();
        if (engine_is_watched())
            sleep_until(clamp_i64(engine_next_change_ns(), now_ns + SHORTEST_TICK_NS,
                                  now_ns + LONGEST_TICK_NS));
        else
            park(&timekeeper);
    }
    return unused;
}

static void call_back(struct queue *queue)
{
    struct callback callback = queue->head->callback;
    queue->state = HEAD_CALLING;
    driver_unlock();
    if (callback.plain)
        callback.plain(callback.data);
    else
        callback.with_status(callback.stream, CUDA_SUCCESS, callback.data);
    driver_lock();
    engine_advance();
    queue->state = HEAD_FINISHED;
    publish_and_wake();
    surprises++;
    futex_wake_all(&surprises);
}

static void *run_callbacks(void *unused)
{
    calling_back = true;
    driver_lock();
    for (;;) {
        struct queue *queue = due_callback();
        if (queue)
            call_back(queue);
        else
            park(&caller);
    }
    return unused;
}

void wait_for_mark(struct mark *mark)
{
    if (!mark_reached(mark))
        advance_and_wake();
    while (!mark_reached(mark)) {
        sleep_until(engine_soonest_ns(mark));
        advance_and_wake();
    }
    mark_drop(mark);
}

void wait_for_change(void)
{
    sleep_until(max_i64(engine_next_change_ns(), clock_now_ns() + SHORTEST_TICK_NS));
    advance_and_wake();
}

bool in_host_callback(void)
{
    return calling_back;
}

/* Threads of ours inside another program. */
#ifndef TRANCHE_BASE_THREAD_H
#define TRANCHE_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts it with every signal blocked, so that the program's handlers never run on it. Returns an
 * error number, and leaves errno alone. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *data);

struct errand {
    void *(*job)(void *input);
    void *input;
    /* Gets the output of a job that outlasted our patience, on the job's thread; or NULL. */
    void (*late)(void *input, void *output);
};

/* Runs a job that may wait for the calling thread on a thread of its own, which ends with it. */
enum errand_result {
    ERRAND_DONE,
    ERRAND_LATE,
    ERRAND_NOT_STARTED
};
enum errand_result thread_run_errand(struct errand errand, int64_t patience_ns, void **output);

/* The same in two steps, with other work between. */
struct trip *thread_begin_errand(struct errand errand);
enum errand_result thread_end_errand(struct trip *trip, int64_t patience_ns, void **output);

/* Waits for errands that outlasted our patience, as must be done before the program's exit unloads
 * what they use. */
void thread_await_errands(int64_t patience_ns);

#endif

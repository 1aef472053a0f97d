/* Runs a shape on its threads or processes, all from one starting time. */
#include "modes.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread or process beside the main one. It sends a byte when idle and receives a deadline. */
typedef struct {
    Worker worker;
    int parent_end;
    int own_end;
    pthread_t thread;
    pid_t pid;
} Helper;

static void require(int holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "load: %s\n", otherwise);
    exit(1);
}

static void *helper_main(void *argument)
{
    Helper *helper = argument;
    int64_t deadline_ns = 0;
    CHECK(cu.cuCtxSetCurrent(helper->worker.client.context));
    worker_prepare(&helper->worker);
    while (write(helper->own_end, "r", 1) == 1 &&
           read(helper->own_end, &deadline_ns, sizeof deadline_ns) == sizeof deadline_ns)
        worker_run(&helper->worker, deadline_ns);
    return NULL;
}

static void connect_helper(Helper *helper, const Worker *model, Timeline *timeline)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "cannot make a socket pair");
    *helper = (Helper){.worker = *model, .parent_end = ends[0], .own_end = ends[1]};
    helper->worker.timeline = timeline;
}

static void start_process(Helper *helper)
{
    helper->pid = fork();
    require(helper->pid >= 0, "cannot fork");
    if (helper->pid > 0) {
        close(helper->own_end);
        return;
    }
    close(helper->parent_end);
    helper->worker.client = client_open(0);
    helper_main(helper);
    exit(0);
}

static void join_helper(const Helper *helper)
{
    int status = 0;
    shutdown(helper->parent_end, SHUT_WR);
    if (helper->pid)
        require(waitpid(helper->pid, &status, 0) > 0 && status == 0, "a worker process failed");
    else
        pthread_join(helper->thread, NULL);
}

static void await_idle(const Helper *helpers, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        char idle = 0;
        require(read(helpers[i].parent_end, &idle, 1) == 1, "a worker failed");
    }
}

static double await_duration_s(int *more_follow)
{
    char line[64];
    require(fgets(line, sizeof line, stdin) != NULL, "stdin ended before it gave a duration");
    line[strcspn(line, "\n")] = '\0';
    char *space = strchr(line, ' ');
    *more_follow = space && strcmp(space, " more") == 0;
    if (*more_follow)
        *space = '\0';
    return positive_number("the duration on stdin", line, 3600);
}

static int64_t process_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (used.tv_sec * SECOND_NS) + used.tv_nsec;
}

static void print_seconds(const int64_t *times_ns, size_t count)
{
    printf("[");
    for (size_t i = 0; i < count; i++)
        printf("%s%.6f", i ? ", " : "", (double)times_ns[i] / SECOND_NS);
    printf("]");
}

/* The workers' timelines lie side by side, the main one first. */
static void print_run(const Worker *worker, unsigned workers, int64_t start_ns, int64_t cpu_ns)
{
    const Timeline *timelines = worker->timeline;
    printf("{\"start\": %.6f, \"cpu\": %.6f, \"timelines\": [", (double)start_ns / SECOND_NS,
           (double)cpu_ns / SECOND_NS);
    for (unsigned i = 0; i < workers; i++) {
        printf("%s", i ? ", " : "");
        print_seconds(timelines[i].ends_ns, timelines[i].count);
    }
    printf("]");
    if (worker->shape->serves_requests) {
        printf(", \"latencies\": ");
        print_seconds(timelines->latencies_ns, timelines->count);
    }
    puts("}");
    fflush(stdout);
}

static void run_all(Worker *worker, const Helper *helpers, unsigned count, double duration_s)
{
    for (unsigned i = 0; i <= count; i++)
        worker->timeline[i].count = 0;
    int64_t cpu_before_ns = process_cpu_ns();
    int64_t start_ns = clock_now_ns();
    int64_t deadline_ns = start_ns + (int64_t)(duration_s * SECOND_NS);
    for (unsigned i = 0; i < count; i++)
        require(write(helpers[i].parent_end, &deadline_ns, sizeof deadline_ns) > 0,
                "a worker ended early");
    worker_run(worker, deadline_ns);
    await_idle(helpers, count);
    print_run(worker, count + 1, start_ns, process_cpu_ns() - cpu_before_ns);
}

void mode_shape(const Shape *shape, double iterations_per_us, double duration_s)
{
    Timeline *timelines = mmap(NULL, MAX_WORKERS * sizeof(Timeline), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(timelines != MAP_FAILED, "cannot map memory for the step times");
    Worker worker = {.shape = shape, .iterations_per_us = iterations_per_us, .timeline = timelines};
    static Helper helpers[MAX_WORKERS - 1];
    unsigned count = 0;

    /* A child of a process that has initialised CUDA cannot use it, so fork first. */
    for (; count < shape->extra_processes; count++) {
        connect_helper(&helpers[count], &worker, &timelines[count + 1]);
        start_process(&helpers[count]);
    }
    worker.client = client_open(0);
    for (unsigned i = 1; i < shape->threads; i++, count++) {
        connect_helper(&helpers[count], &worker, &timelines[count + 1]);
        require(pthread_create(&helpers[count].thread, NULL, helper_main, &helpers[count]) == 0,
                "cannot start a thread");
    }
    worker_prepare(&worker);
    await_idle(helpers, count);

    if (duration_s > 0) {
        run_all(&worker, helpers, count, duration_s);
    } else {
        puts("{\"ready\": true}");
        fflush(stdout);
        for (int more_follow = 1; more_follow;)
            run_all(&worker, helpers, count, await_duration_s(&more_follow));
    }
    for (unsigned i = 0; i < count; i++)
        join_helper(&helpers[i]);
}

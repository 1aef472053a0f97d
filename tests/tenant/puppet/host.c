/* What a program does to its own process: signals, children, descriptors and exit. */
#include "puppet.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STANDARD_SIGNALS = 32,
    MOST_DESCRIPTORS = 1024
};

static atomic_int handled[STANDARD_SIGNALS];

static void count_signal(int number)
{
    atomic_fetch_add(&handled[number], 1);
}

/* SIGNAL */
static void handle(void)
{
    struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_RESTART};
    require(sigaction((int)next_number(), &action, NULL) == 0, "cannot handle the signal");
}

/* SIGNAL -> how often its handler has run */
static void times_handled(void)
{
    answer(atomic_load(&handled[next_number() % STANDARD_SIGNALS]));
}

/* HOW SIGNAL: as for pthread_sigmask */
static void mask(void)
{
    int how = (int)next_number();
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, (int)next_number());
    pthread_sigmask(how, &one, NULL);
}

/* MICROSECONDS: raises SIGALRM this often. */
static void start_alarms(void)
{
    struct timeval period = {.tv_usec = next_number()};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

/* -> bit sets of the signals that are blocked, that we handle and that are not default; umask */
static void host_state(void)
{
    sigset_t blocked;
    int64_t sets[3] = {0};
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG - 1; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        sets[0] |= (int64_t)(sigismember(&blocked, number) == 1) << (number - 1);
        sets[1] |= (int64_t)(action.sa_handler == count_signal) << (number - 1);
        sets[2] |= (int64_t)(action.sa_handler != SIG_DFL) << (number - 1);
    }
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        answer(sets[i]);
    mode_t mode = umask(0);
    umask(mode);
    answer(mode);
}

static void own_pid(void)
{
    answer(getpid());
}

/* MONOTONIC_NS: spins until then. */
static void await_moment(void)
{
    for (int64_t when_ns = next_number(); clock_now_ns() < when_ns;)
        sched_yield();
}

/* The child answers, and takes the commands until it ends. The parent then answers its `exit` with
 * the wait status. */
static void fork_and_wait(void)
{
    int status = 0;
    pid_t child = fork();
    require(child >= 0, "cannot fork");
    if (child > 0) {
        require(waitpid(child, &status, 0) == child, "cannot wait for the child");
        answer(status);
    }
}

/* As `fork`, but the commands go to a grandchild whose parent has ended. */
static void fork_orphan(void)
{
    int ends[2];
    char byte = 0;
    require(pipe(ends) == 0, "cannot make a pipe");
    if (fork() != 0) {
        close(ends[1]);
        require(read(ends[0], &byte, 1) == 0, "cannot wait for the orphan");
        return;
    }
    pid_t parent = getpid();
    if (fork() != 0)
        _exit(0);
    while (getppid() == parent)
        sched_yield();
}

/* Starts this program afresh in the same process. */
static void exec_again(void)
{
    require(write(STDOUT_FILENO, "\n", 1) == 1, "cannot answer");
    execl("/proc/self/exe", program_invocation_name, (char *)NULL);
    give_up("cannot exec");
}

/* Leaves a child that does nothing until the input closes. */
static void fork_idler(void)
{
    pid_t child = fork();
    require(child >= 0, "cannot fork");
    if (child == 0) {
        poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1);
        _exit(0);
    }
}

/* STATUS */
static void exit_now(void)
{
    exit((int)next_number());
}

static bool is_the_simulators(int fd)
{
    const char *folder = getenv("TRANCHE_SIM_DIR");
    char link[32];
    char target[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return folder && readlink(link, target, sizeof target - 1) > 0 &&
           strncmp(target, folder, strlen(folder)) == 0;
}

/* Without its own descriptor the simulator would take the process for dead, and free its memory. */
static void close_descriptors(void)
{
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++) {
        if (!is_the_simulators(fd))
            close(fd);
    }
}

/* COUNT: opens a file under that many of the lowest free numbers. */
static void open_descriptors(void)
{
    for (int64_t left = next_number(); left > 0; left--)
        require(open("/dev/null", O_RDWR) >= 0, "cannot open /dev/null");
}

/* -> how many descriptors are open on /dev/null */
static void null_descriptors(void)
{
    struct stat null;
    struct stat status;
    int64_t count = 0;
    require(stat("/dev/null", &null) == 0, "cannot find /dev/null");
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++)
        count += fstat(fd, &status) == 0 && status.st_rdev == null.st_rdev;
    answer(count);
}

const Command host_commands[] = {{"handle", handle},
                                 {"times_handled", times_handled},
                                 {"mask", mask},
                                 {"start_alarms", start_alarms},
                                 {"host_state", host_state},
                                 {"pid", own_pid},
                                 {"await_moment", await_moment},
                                 {"fork", fork_and_wait},
                                 {"fork_orphan", fork_orphan},
                                 {"exec", exec_again},
                                 {"fork_idler", fork_idler},
                                 {"exit", exit_now},
                                 {"close_descriptors", close_descriptors},
                                 {"open_descriptors", open_descriptors},
                                 {"null_descriptors", null_descriptors},
                                 {0}};

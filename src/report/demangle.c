/* A name of a few hundred bytes can stand for terabytes of text, and a malformed one can crash a
 * demangler. So it runs in a child, which has a limit on its CPU time. */
#include "report/demangle.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_CPU_US = 100000,
    PATIENCE_MS = 5000,
    MOST_MISHAPS = 5 /* so that many such names cannot add up to a long wait */
};

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ ABI's name
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

/* Writes enough to tell whether the text must be cut, and for a name that it cannot read, a zero.
 */
static _Noreturn void answer(const char *name, int fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPROF, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = MOST_CPU_US}, NULL);
    const char *text = __cxa_demangle(name, NULL, NULL, &(int){0});
    _exit(write(fd, text ? text : "", text ? strnlen(text, SYMBOL_SHOWN_BYTES + 1) : 1) < 0);
}

static bool ask_child(const char *name, char *text, size_t most_bytes)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        answer(name, ends[1]);
    close(ends[1]);
    struct pollfd reader = {.fd = ends[0], .events = POLLIN};
    int ready = 0;
    do
        ready = poll(&reader, 1, PATIENCE_MS);
    while (ready < 0 && errno == EINTR);
    bool answered = ready > 0 && read(ends[0], text, most_bytes) > 0;
    close(ends[0]);
    if (child > 0 && ready <= 0)
        kill(child, SIGKILL);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return answered;
}

struct shown_symbol demangle_to_show(const char *name)
{
    static atomic_int mishaps;
    char text[SYMBOL_SHOWN_BYTES + 2] = "";
    if (symbol_is_mangled(name) && mishaps < MOST_MISHAPS &&
        !ask_child(name, text, sizeof text - 1))
        mishaps++;
    return symbol_show(name, text[0] ? text : NULL);
}

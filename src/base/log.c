#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MESSAGE_BYTES = 1024,
    MOST_WARNINGS = 50
};

static atomic_int shown_level = LOG_WARN;
static atomic_uint warnings;

void log_set_level(enum log_level level)
{
    atomic_store(&shown_level, level);
}

/* A closed pipe on stderr must not kill a program that would never have written to it. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_only;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    sigpending(&pending);
    if (syscall(SYS_write, STDERR_FILENO, line, length) < 0 && errno == EPIPE &&
        !sigismember(&pending, SIGPIPE))
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The ASCII controls, and the second byte of a C1 control in UTF-8. */
static bool is_control(const unsigned char *at, const unsigned char *start)
{
    return *at < 0x20 || *at == 0x7f || (at > start && at[-1] == 0xc2 && *at < 0xa0);
}

void log_line(enum log_level level, const char *format, ...)
{
    if ((int)level > atomic_load(&shown_level) ||
        (level == LOG_WARN && atomic_fetch_add(&warnings, 1) >= MOST_WARNINGS))
        return;

    int saved_errno = errno;
    unsigned char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf((char *)message, sizeof message, format, args);
    va_end(args);

    char line[MESSAGE_BYTES + 64] = "tranche: ";
    size_t length = sizeof "tranche: " - 1;
    for (const unsigned char *at = message; *at && length < sizeof line - 8; at++) {
        if (is_control(at, message))
            length += (size_t)snprintf(line + length, sizeof line - length, "\\x%02x", *at);
        else
            line[length++] = (char)*at;
    }
    line[length++] = '\n';
    write_without_sigpipe(line, length);
    errno = saved_errno;
}

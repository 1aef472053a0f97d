#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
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

bool log_shows(enum log_level level)
{
    return (int)level <= atomic_load(&shown_level);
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

size_t log_unsafe_bytes(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x20 || at[0] == 0x7f)
        return 1;
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
        return 2;
    bool separates_or_embeds = at[0] == 0xe2 && at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae;
    bool isolates = at[0] == 0xe2 && at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9;
    return separates_or_embeds || isolates ? 3 : 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    if (!log_shows(level) || (level == LOG_WARN && atomic_fetch_add(&warnings, 1) >= MOST_WARNINGS))
        return;

    int saved_errno = errno;
    unsigned char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf((char *)message, sizeof message, format, args);
    va_end(args);

    char line[MESSAGE_BYTES + 64] = "tranche: ";
    size_t length = sizeof "tranche: " - 1;
    const unsigned char *escape_until = message;
    for (const unsigned char *at = message; *at && length < sizeof line - 8; at++) {
        if (at >= escape_until)
            escape_until = at + log_unsafe_bytes((const char *)at);
        if (at < escape_until)
            length += (size_t)snprintf(line + length, sizeof line - length, "\\x%02x", *at);
        else
            line[length++] = (char)*at;
    }
    line[length++] = '\n';
    write_without_sigpipe(line, length);
    errno = saved_errno;
}

#include "cli/control/evict/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TICK_NS (200 * MILLISECOND_NS)
#define CLEAR_LINE "\r\033[K"

enum {
    SHELL_SIGNAL_BASE = 128,
    LINE_BYTES = 160
};

static sigset_t watched;
static atomic_int noted;
static bool is_live;

/* Guards these and the terminal's line. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char shown[LINE_BYTES];
static int64_t shown_ns;

/* A line that wraps could not be drawn over. */
static void draw(void)
{
    char line[2 * LINE_BYTES];
    struct winsize size = {0};
    if (!is_live || !shown[0])
        return;
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1
                                                                            : (int)sizeof line;
    (void)snprintf(line, sizeof line, "tranche: %s: %.1f s", shown,
                   (double)(clock_now_ns() - shown_ns) / SECOND_NS);
    (void)fprintf(stderr, CLEAR_LINE "%.*s", width, line);
}

static void erase(void)
{
    if (is_live && shown[0])
        (void)fputs(CLEAR_LINE, stderr);
}

static _Noreturn void die_by(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    /* The first process of a container cannot kill itself. */
    _exit(SHELL_SIGNAL_BASE + number);
}

static void *watch(__attribute__((unused)) void *unused)
{
    for (;;) {
        int number = sigtimedwait(&watched, NULL, &(struct timespec){.tv_nsec = TICK_NS});
        if (number > 0 && atomic_exchange(&noted, number))
            die_by(number);
        pthread_mutex_lock(&lock);
        if (number > 0) {
            erase();
            log_line(LOG_ERROR, "finishing the step under way; interrupt again to stop at once");
        }
        draw();
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

bool progress_begin(struct error *error)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const char *terminal = getenv("TERM");
    is_live = log_shows(LOG_WARN) && isatty(STDERR_FILENO) &&
              !(terminal && strcmp(terminal, "dumb") == 0);
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched, endings[i]);
    }
    pthread_sigmask(SIG_BLOCK, &watched, NULL);
    pthread_t thread;
    errno = thread_start(&thread, watch, NULL);
    if (errno)
        return fail(error, "cannot start a thread: %m");
    pthread_detach(thread);
    return true;
}

void progress_show(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    (void)vsnprintf(shown, sizeof shown, format, arguments);
    shown_ns = clock_now_ns();
    /* Not as a warning, since those stop after a while. */
    if (!is_live && log_shows(LOG_WARN))
        log_line(LOG_ERROR, "%s", shown);
    draw();
    pthread_mutex_unlock(&lock);
    va_end(arguments);
}

void progress_clear(void)
{
    pthread_mutex_lock(&lock);
    erase();
    shown[0] = '\0';
    pthread_mutex_unlock(&lock);
}

bool progress_may_go_on(struct error *error)
{
    return !atomic_load(&noted) || fail(error, "the command was interrupted");
}

void progress_end(const struct error *error)
{
    int number = atomic_load(&noted);
    if (!number)
        return;
    if (error->text[0])
        log_line(LOG_ERROR, "%s", error->text);
    die_by(number);
}

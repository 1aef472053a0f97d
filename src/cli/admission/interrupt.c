#include "cli/admission/interrupt.h"

#include <unistd.h>

enum {
    SHELL_SIGNAL_BASE = 128
};

static const int watched[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCONT};

static struct sigaction callers_actions[COUNT_OF(watched)];
static sigset_t callers_mask;
static struct ticket *volatile posted;
static volatile sig_atomic_t continued;

static void on_signal(int number)
{
    if (number == SIGCONT) {
        continued = 1;
        return;
    }
    ticket_withdraw(posted);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    /* The first process of a container cannot kill itself. */
    _exit(SHELL_SIGNAL_BASE + number);
}

void interrupt_watch(struct ticket *ticket)
{
    const struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NODEFER};
    posted = ticket;
    sigprocmask(SIG_BLOCK, NULL, &callers_mask);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        sigaction(watched[i], NULL, &callers_actions[i]);
        if (callers_actions[i].sa_handler != SIG_IGN)
            sigaction(watched[i], &ours, NULL);
    }
}

void interrupt_unwatch(void)
{
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaction(watched[i], &callers_actions[i], NULL);
    posted = NULL;
    interrupt_allow();
}

void interrupt_block(sigset_t *before)
{
    sigset_t deferred;
    sigemptyset(&deferred);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&deferred, watched[i]);
    sigprocmask(SIG_BLOCK, &deferred, before);
}

void interrupt_defer(void)
{
    interrupt_block(NULL);
}

void interrupt_allow(void)
{
    sigprocmask(SIG_SETMASK, &callers_mask, NULL);
}

bool interrupt_was_continued(void)
{
    bool was = continued;
    continued = 0;
    return was;
}

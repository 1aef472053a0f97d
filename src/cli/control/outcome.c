#include "cli/control/outcome.h"

#include "base/log.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void outcome_expect(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

void outcome_say(const struct error *line)
{
    if (dprintf(STDOUT_FILENO, "%s\n", line->text) < 0)
        log_line(LOG_ERROR, "%s (cannot write this to standard output: %m)", line->text);
}

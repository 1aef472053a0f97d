#include "cli/concurrent/daemon/detach.h"

#include "cli/run/library.h"
#include "config/config.h"
#include "config/options.h"
#include "config/share.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void close_the_rest(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(descriptors))
            close(fd);
    }
    closedir(descriptors);
}

/* Ignoring a signal first discards one that was sent to the caller's group. */
static void reset_signals(void)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++) {
        (void)signal(number, SIG_IGN);
        (void)signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void drop_variables(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "CUDA_", strlen("CUDA_")) != 0)
            *kept++ = *entry;
    }
    *kept = NULL;
    unsetenv(VARIABLE_PRELOAD);
    unsetenv(VARIABLE_NAME);
    unsetenv(VARIABLE_JOB_SHARE);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        unsetenv(limit_options[i].variable);
}

void detach(int input, int output)
{
    setsid();
    dup2(input < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    close_the_rest();
    reset_signals();
    drop_variables();
}

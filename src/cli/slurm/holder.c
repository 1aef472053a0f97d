#include "cli/slurm/holder.h"

#include "base/clock.h"
#include "ledger/imposed.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LOOK_EVERY_NS (250 * MILLISECOND_NS)

/* Slurm reads the prolog's output to its end and then kills its process group, so the group is
 * left before the output. Signals sent to the whole job are not meant for us. */
static _Noreturn void hold(struct ledger *ledger, int32_t pid, int nowhere)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "tranche-lease");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    while (kill(pid, 0) == 0 || errno == EPERM)
        clock_sleep_ns(LOOK_EVERY_NS);
    ledger_close(ledger);
    _exit(0);
}

bool holder_start(const struct site *site, int32_t pid, struct error *error)
{
    struct ledger ledger;
    const char *directory = ledger_directory(site_state_dir(site, NULL));
    if (!imposed_open_share(&ledger, directory, site->share.name, site->share.job,
                            &site->share.limits, error))
        return false;
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    pid_t child = nowhere < 0 ? -1 : fork();
    if (child == 0)
        hold(&ledger, pid, nowhere);
    if (child < 0)
        fail(error, "cannot start the process that keeps the job's tenant: %m");
    if (nowhere >= 0)
        close(nowhere);
    ledger_close(&ledger);
    return child > 0;
}

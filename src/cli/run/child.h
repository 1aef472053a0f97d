/* Running the command as a child while standing in for it: to the caller, signals and the exit
 * status behave as if the command had been run directly. */
#ifndef TRANCHE_CLI_RUN_CHILD_H
#define TRANCHE_CLI_RUN_CHILD_H

#include "base/error.h"

struct child_result {
    int exec_errno; /* 0 when the command started */
    int wait_status;
};

/* Returns when the command has ended, and leaves signals blocked so that the caller can finish. */
bool child_run(const char *path, char *const *command, struct child_result *result,
               struct error *error);

/* Dies of the signal that killed the command, if one did. Otherwise returns its exit code. */
int child_mirror(int wait_status);

#endif

/* A TaskProlog's output, each line of which Slurm obeys. */
#ifndef TRANCHE_CLI_SLURM_REPLY_H
#define TRANCHE_CLI_SLURM_REPLY_H

#include "base/error.h"

/* These two also change our own environment. A value that would make a second line is refused. */
bool reply_export(const char *variable, const char *value, struct error *error);
void reply_unset(const char *variable);

/* A line for the task's standard output, the only way to reach the job's owner. */
void reply_print(const char *text);

#endif

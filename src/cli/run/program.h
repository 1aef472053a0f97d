/* The command to run: where it is, and whether it can take a preload. */
#ifndef TRANCHE_CLI_RUN_PROGRAM_H
#define TRANCHE_CLI_RUN_PROGRAM_H

#include "base/error.h"

#include <limits.h>

/* Searches as execvp does. Returns 0, or the errno that it would give. */
int program_find(const char *name, char path[PATH_MAX]);

/* Refuses a program in which the library would not be loaded, looking through "#!" lines and env.
 * A launcher that drops the environment gets a warning instead. */
bool program_check(const char *path, char *const *command, struct error *error);

/* Describes why the command did not start, and returns the exit code for it. */
int program_failure(const char *name, int error_number, struct error *error);

#endif

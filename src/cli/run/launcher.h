/* Programs that start another program, and may drop the environment on the way. */
#ifndef TRANCHE_CLI_RUN_LAUNCHER_H
#define TRANCHE_CLI_RUN_LAUNCHER_H

#include <stdbool.h>

/* Warns, and returns true, if what the program of this name starts would leave the tenant. */
bool launcher_warn(const char *name);

/* Reads the arguments of env(1), and warns if they drop the limits. Returns the command that it
 * would run under them, or NULL when there is none or it cannot be told. `search` is the PATH in
 * force, and is replaced if they set another. */
char *const *launcher_follow_env(char *const *arguments, const char **search);

#endif

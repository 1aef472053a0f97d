/* What the shells' completions ask of the program. */
#ifndef TRANCHE_CLI_COMPLETION_H
#define TRANCHE_CLI_COMPLETION_H

#include "base/error.h"

/* Not in the help, since no person needs it. */
#define COMPLETION_WORD "complete-tenants"

/* Prints the names of the tenants that the caller may change, one on each line. Unlike `status`,
 * it does not wait for NVML. Returns the exit code. */
int completion_list_tenants(struct error *error);

#endif

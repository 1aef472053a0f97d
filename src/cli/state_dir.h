#ifndef TRANCHE_CLI_STATE_DIR_H
#define TRANCHE_CLI_STATE_DIR_H

#include "config/site.h"

#include <limits.h>

/* The absolute path of the state directory. Unlike the library, the program knows which directory
 * a relative TRANCHE_STATE_DIR starts from. */
bool state_dir_of_site(const struct site *site, char path[PATH_MAX], struct error *error);

/* The same for a command that only watches, and so goes on past a mistake in the administrator's
 * files, with a warning. */
bool state_dir_resolve(char path[PATH_MAX], struct error *error);

#endif

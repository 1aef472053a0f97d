#ifndef TRANCHE_CLI_STATE_DIR_H
#define TRANCHE_CLI_STATE_DIR_H

#include "base/error.h"

#include <limits.h>

/* The absolute path of the state directory. Unlike the library, the program knows which directory
 * a relative TRANCHE_STATE_DIR starts from. */
bool state_dir_resolve(char path[PATH_MAX], struct error *error);

#endif

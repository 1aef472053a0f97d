/* Writing files that others may be reading, or have mounted. Modes are exact, whatever the umask.
 */
#ifndef TRANCHE_CLUSTER_FILES_H
#define TRANCHE_CLUSTER_FILES_H

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

/* Makes the directory if it is missing, and its missing parents with the mode 0755. */
bool files_make_directory(const char *path, mode_t mode, struct error *error);

/* Puts a whole new file in place by a rename, unless the one there is the same already. */
bool files_replace(const char *path, const void *contents, size_t bytes, mode_t mode,
                   struct error *error);

/* The same with the contents of another file. */
bool files_copy(const char *from, const char *to, mode_t mode, struct error *error);

#endif

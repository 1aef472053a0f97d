#ifndef TRANCHE_CONFIG_HAMI_PROC_FILE_H
#define TRANCHE_CONFIG_HAMI_PROC_FILE_H

#include <stddef.h>

/* All of a file whose size is not known ahead, with a terminator, for the caller to free. NULL if
 * it cannot be read. */
char *proc_file_read(const char *path, size_t *bytes);

#endif

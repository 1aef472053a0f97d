/* Whether a file says what the administrator meant: nobody else may write it or replace it. */
#ifndef TRANCHE_CONFIG_TRUST_H
#define TRANCHE_CONFIG_TRUST_H

#include "base/error.h"

#include <sys/stat.h>

/* The file at this absolute path is open on `fd`. It and its directory must be root's, and writable
 * by nobody else. On a read-only mount only the file's mode counts: whoever made the mount chose
 * it, and a user namespace shows the host's owners as anybody. */
bool trust_check(const char *path, int fd, const struct stat *status, struct error *error);

/* The number by which the owner of this file knows our `uid`. It is another one where the file
 * comes from outside our user namespace, in which any user can be root. */
uid_t trust_uid_for(const char *path, uid_t uid);

#endif

/* Which file in the state directory is this user's record of a tenant.
 *
 * It is <uid>.<name>.tenant, with the uid as its maker knew it. User namespaces number one user in
 * several ways, and several users in one, so only the file's owner says whose it is. Where another
 * user has the name, a number that is no uid stands in. */
#ifndef TRANCHE_LEDGER_FILING_H
#define TRANCHE_LEDGER_FILING_H

#include "base/limits.h"

struct file_name {
    char text[TENANT_NAME_BYTES + 32];
};

/* The one that it has where no user namespace or other user is involved. */
struct file_name filing_usual(const char *name);

/* That of the live record, or else the one that a new record should get. */
struct file_name filing_find(const char *directory, const char *name);

/* Whether this user has a live record of the tenant in another file than `file`. */
bool filing_has_twin(const char *directory, const char *name, const char *file);

/* What follows "<number>.<name>.tenant" in `file`; NULL if it does not start so. */
const char *filing_match(const char *file, const char *name);

#endif

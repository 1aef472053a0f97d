/* Records that have lost their names while their tenants run, to logind's RemoveIPC or a cleaner.
 *
 * No file can be given its name back, but /proc still leads to it through any holder of its lease
 * that we may look into. A search costs a system call for each process on the machine, and in those
 * that we may look into, one for each of some 170 descriptors at most. */
#ifndef TRANCHE_LEDGER_REMOVED_H
#define TRANCHE_LEDGER_REMOVED_H

#include "ledger/directory.h"

#include <limits.h>

/* Visits each live record that was removed from the directory, under the path that it had.
 * Returns whether it is sure that there is none for us to find. */
bool removed_visit(const char *directory, record_visitor visit, void *data);

/* A descriptor that holds the lease of this user's removed record of that tenant; or -1. `path`
 * is where the tenant's record would be, and is set to where it was if one is found. Those who ask
 * at once share a search: see ledger/clearance.h. */
int removed_join(const char *directory, const char *name, char path[PATH_MAX]);

/* A new descriptor with no lock, on such a record whose lease this process has itself; or -1.
 * `access` is O_RDONLY or O_RDWR. It takes little stack. */
int removed_open_inherited(const char *name, int access);

void removed_warn(const char *path);

#endif

/* One search for removed records, shared by the processes that need one at the same moment.
 *
 * A search that began after a process found its own record missing is as good as that process's
 * own. So they meet at a file, where one searches while the others wait for its verdict. The file
 * lasts only while they do, and is shared only by those to whom /proc looks the same. */
#ifndef TRANCHE_LEDGER_CLEARANCE_H
#define TRANCHE_LEDGER_CLEARANCE_H

#include <stdbool.h>

/* Returns whether it saw all that it may see, and no removed record of any name. */
typedef bool (*clearance_search)(void *data);

/* Calls `search` once, unless another's search clears the directory first. Whatever the others do,
 * it waits for two seconds at most. */
void clearance_seek(const char *directory, clearance_search search, void *data);

#endif

/* One search for removed records, shared by the processes that need one at the same moment.
 *
 * A search that began after a process found its own record missing is as good as that process's
 * own. So they meet at a file, where one searches while the others wait for its verdict. The file
 * lasts only while they do, and is shared only by those to whom /proc looks the same. */
#ifndef TRANCHE_LEDGER_CLEARANCE_H
#define TRANCHE_LEDGER_CLEARANCE_H

#include <stdbool.h>

struct seeker {
    /* Returns whether it saw all that it may see, and no removed record of any name. */
    bool (*search)(void *data);
    /* Asked after each wait: whether it has stopped needing a search. */
    bool (*is_content)(void *data);
    void *data;
};

/* Searches once, unless another's search clears the directory first. Whatever the others do, it
 * waits for two seconds at most. */
void clearance_seek(const char *directory, const struct seeker *seeker);

#endif

/* Keeping the commands that change a tenant out of each other's way. The library takes none of
 * these locks, and nobody waits for one for more than a few seconds.
 *
 * A family is an outermost tenant with all that is nested in it. What one of them is promised
 * depends on the limits, cards and states of the others, so whoever works that out holds the
 * family's lock until the records say it. Take it last, and wait for no other lock under it. */
#ifndef TRANCHE_LEDGER_COMMAND_LOCK_H
#define TRANCHE_LEDGER_COMMAND_LOCK_H

#include "ledger/ledger.h"

enum lock_purpose {
    LOCK_TO_CHANGE_TENANT, /* for as long as a command acts on it, which can be minutes */
    LOCK_TO_CHANGE_FAMILY,
    LOCK_TO_EXTEND_FAMILY /* by a tenant or a card. Runs share it: tickets settle their races */
};

/* Zero it first. */
struct command_lock {
    bool held;
    int fd;
};

/* For a family, `ledger` is its outermost tenant. The lock outlasts the ledger. */
bool command_lock_take(struct command_lock *lock, const struct ledger *ledger,
                       enum lock_purpose purpose, struct error *error);

/* Does nothing to a lock that is not held. */
void command_lock_release(struct command_lock *lock);

#endif

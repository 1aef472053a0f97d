/* The running tenant that a command changes. Only its owner or root gets one.
 *
 * From target_open to target_close, root has the owner's effective uid. So it can do nothing in the
 * state directory that the owner could not, and the files that it makes are the owner's. All that a
 * record says, its PIDs included, is still only the owner's word. */
#ifndef TRANCHE_CLI_CONTROL_TARGET_H
#define TRANCHE_CLI_CONTROL_TARGET_H

#include "cli/control/roster.h"
#include "ledger/command_lock.h"
#include "report/label.h"

struct target {
    struct ledger ledger; /* mapped with no lease, so the tenant can end meanwhile */
    char directory[PATH_MAX];
    uint32_t uid; /* the owner */
    bool guarded; /* it is a share, and the caller is inside one or is not root */

    struct command_lock lock;
    bool borrowed; /* the caller is root, and the owner is not */
    uint32_t callers_gid;
    uint32_t borrowed_gid;
};

/* `user` is the value of --user, or NULL. It waits a short while for any other command that is
 * changing the tenant. After a failure there is nothing to close. */
bool target_open(struct target *target, const char *given, const char *user, struct error *error);

/* The same for another tenant of that owner, to be closed first. Take outer tenants before inner
 * ones. Fails with *absent set if it has ended. */
bool target_open_nested(struct target *nested, const struct target *outer, const char *name,
                        bool *absent, struct error *error);

void target_close(struct target *target);

/* Maps the record of any tenant of that owner, with no lease and no lock. `absent` may be NULL. */
bool target_map(const struct target *target, const char *name, struct ledger *ledger, bool *absent,
                struct error *error);

/* Keeps other commands from changing what its family is promised. */
bool target_lock_family(const struct target *target, struct command_lock *lock,
                        struct error *error);

/* Whether any of the tenant's processes is left. */
bool target_is_alive(const struct target *target);

/* Fails if a part of it, or of those nested in it, would ignore a change of limits or a pause. */
bool target_check_heeds(const struct target *target, struct error *error);

struct owner_suffix {
    char text[sizeof " of " + sizeof(struct label)];
};

/* " of trainee", to follow the tenant's name, if that is not the caller; else empty. */
struct owner_suffix target_owner_suffix(const struct target *target);

/* Root takes its own uid back for calls to the driver, and must not touch the state directory
 * until it has become the owner again. For anybody else these do nothing. */
void target_become_caller(const struct target *target);
void target_become_owner(const struct target *target);

/* The tenants nested in it at any depth, each after its parent; or those that it is nested in,
 * innermost first. Free the roster whatever the result. */
bool target_list_nested(const struct target *target, struct roster *nested, struct error *error);
bool target_list_enclosing(const struct target *target, struct roster *enclosing,
                           struct error *error);

#endif

/* A change of a running tenant's limits, with what follows from it for the tenants nested in it. */
#ifndef TRANCHE_CLI_CONTROL_CHANGE_H
#define TRANCHE_CLI_CONTROL_CHANGE_H

#include "cli/admission/terms.h"
#include "cli/control/target.h"

/* Index 0 is the target, and each nested tenant comes after its parent. */
struct change {
    struct target *target;
    struct lineage lineage; /* of the target */
    size_t count;
    struct tenant_spec *before;
    struct tenant_spec *after;
    struct ledger *followers; /* open only for the nested tenants that change */
    struct command_lock lock; /* on the family, from the plan until it is applied */
};

/* Works the change out and checks it, but for room. In `terms`, a limit with a source and no value
 * is to be removed. Nothing is written. Close the change whatever the result. */
bool change_plan(struct change *change, struct target *target, const struct terms *terms,
                 struct error *error);

void change_apply(struct change *change);

size_t change_count_followers(const struct change *change);

void change_close(struct change *change);

#endif

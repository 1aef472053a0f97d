/* Whose tenant a name means, and whether the caller may change it. */
#ifndef TRANCHE_CLI_CONTROL_OWNER_H
#define TRANCHE_CLI_CONTROL_OWNER_H

#include "cli/control/roster.h"

/* Sets *uid to the user in whose scope the name is to be looked up. That is `user` if it is not
 * NULL, and else the caller, or for root the only user who has such a tenant. */
bool owner_find(const struct roster *roster, const char *name, const char *user, uint32_t *uid,
                struct error *error);

/* Sets the error to that this user has no such tenant, with what else may have been meant. Returns
 * false. `any_user` lets it suggest everybody's tenants. */
bool owner_refuse_unknown(const struct roster *roster, const char *name, uint32_t uid,
                          bool any_user, struct error *error);

/* Replaces the error if a run is waiting for room to start that tenant. */
void owner_explain_waiting(const char *directory, const char *name, uint32_t uid, bool any_user,
                           struct error *error);

#endif

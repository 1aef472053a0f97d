/* Whether the user's ceilings leave room for a run. */
#ifndef TRANCHE_CLI_RUN_HEADROOM_H
#define TRANCHE_CLI_RUN_HEADROOM_H

#include "cli/run/tenancy.h"
#include "ledger/ticket.h"

/* Before the tenant is entered. Adds the defaults to the request, and refuses what it asks for
 * above a ceiling. */
bool headroom_check_request(struct request *request, const struct tenancy *tenancy,
                            struct error *error);

/* The same for a quota, now that the cards are known. Of candidates, it keeps those where the quota
 * is within the ceiling. A default that is not is lowered. */
bool headroom_check_quota(struct request *request, const struct tenancy *tenancy,
                          struct gpu_choice *gpus, struct error *error);

/* Once the tenant is entered. Whether what it would be promised fits beside the promises to the
 * user's other tenants, and the grants to other runs than `own`. Of candidates, it keeps those
 * where that is so, if there are any. */
bool headroom_check_promises(const struct request *request, const struct tenancy *tenancy,
                             const struct ticket *own, struct gpu_choice *gpus,
                             struct error *error);

#endif

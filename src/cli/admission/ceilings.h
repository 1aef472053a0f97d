/* What a command asks for, held against the administrator's ceilings. */
#ifndef TRANCHE_CLI_ADMISSION_CEILINGS_H
#define TRANCHE_CLI_ADMISSION_CEILINGS_H

#include "cli/admission/terms.h"
#include "config/site.h"
#include "ledger/imposed.h"

/* No limit may be above its ceiling, as far as that can be told with no card. */
bool ceilings_check_terms(const struct site *site, const struct terms *terms, bool concurrent,
                          struct error *error);

/* The same for the quota on a card of this size. */
bool ceilings_check_quota(const struct site *site, const struct terms *terms, uint64_t card_bytes,
                          struct error *error);

/* What the user's tenants are promised together on a card may not grow past the ceilings. Quotas
 * may be oversubscribed, since the ceiling still holds their use; guarantees may not. */
bool ceilings_check_growth(const struct site *site, struct promises before, struct promises after,
                           uint64_t card_bytes, bool oversubscribes, struct error *error);

static inline bool ceilings_bound_promises(const struct site *site)
{
    return !site->has_share && (clause_holds(site_ceilings(site), LIMIT_MEMORY) ||
                                clause_holds(site_ceilings(site), LIMIT_GUARANTEE));
}

#endif

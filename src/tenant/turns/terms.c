#include "tenant/turns/terms.h"

#include "base/hash.h"
#include "policy/turns/party.h"
#include "tenant/bounds.h"
#include "tenant/session.h"

static uint64_t identity_of(int level)
{
    const struct ledger *ledger = &session.presences[level].ledger;
    return hash_u64(hash_u64(ledger->device) + ledger->inode);
}

/* The family is the outermost tenant with a guarantee, which is the one that was admitted, or else
 * the outermost of all. So nesting multiplies no share. Nothing inside a share is ever a family. */
void terms_fill(struct seat *seat)
{
    int family = session.tenant_levels - 1;
    enum priority priority = PRIORITY_UNSET;
    seat->pledge_ppm = 0;
    for (int level = 0; level < session.tenant_levels; level++) {
        struct limits limits = session_limits(level);
        if (level == 0)
            seat->guarantee_ppm = limits.guarantee_ppm;
        if (limits.guarantee_ppm || (session.in_share && level == session.tenant_levels - 1)) {
            family = level;
            seat->pledge_ppm = limits.guarantee_ppm;
        }
        if (limits.priority && (!priority || limits.priority < priority))
            priority = limits.priority;
    }
    if (!seat->pledge_ppm)
        seat->guarantee_ppm = 0;
    seat->tenant = identity_of(0);
    seat->family = identity_of(family);
    seat->priority = (uint8_t)bounds_priority(priority ? priority : PRIORITY_NORMAL);
    if (session.concurrent)
        party_join(seat, session.uid);
}

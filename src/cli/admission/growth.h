/* Room for a running tenant that is to be promised more, won against racing runs as a run wins it.
 *
 * Claim, change the records, and release at once: the room is held until then, and so are the
 * signals that would end the program. Call these as the target's owner, under the lock on its
 * family. */
#ifndef TRANCHE_CLI_ADMISSION_GROWTH_H
#define TRANCHE_CLI_ADMISSION_GROWTH_H

#include "cli/control/target.h"
#include "ledger/ticket.h"

#include <signal.h>

struct growth {
    struct ticket ticket;
    sigset_t callers_mask;

    /* Set by a refusal for lack of room, and 0 otherwise: by how much the tightest card is short.
     */
    uint64_t short_bytes;
    uint32_t short_ppm;
    uint64_t card_bytes; /* its size */
};

/* Claims what the promises would grow by if the target, and tenants nested in it, were as in
 * `specs`, of which the target's is first. After a failure there is nothing to release. For lack of
 * room, the error says what the tenant needs and who holds what, and the caller adds the ways on.
 */
bool growth_claim(struct growth *growth, const struct target *target,
                  const struct tenant_spec *specs, size_t count, struct error *error);

/* The same for an evicted tenant that is to become RUN_RESTORING. Memory that no quota covers is
 * promised to nobody and is not claimed: whether it is free on the card is for the caller to see.
 */
bool growth_claim_return(struct growth *growth, const struct target *target, struct error *error);

void growth_release(struct growth *growth);

#endif

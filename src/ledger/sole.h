/* A record is one user's, so each user who sees a share file would get all that it allows.
 *
 * Instead every CUDA process read-locks the byte of the share file that stands for its record, and
 * is refused if it then finds another such byte locked. */
#ifndef TRANCHE_LEDGER_SOLE_H
#define TRANCHE_LEDGER_SOLE_H

#include "ledger/ledger.h"

/* The claim lasts until this process ends or execs. It takes a descriptor only on an overlay. */
bool sole_claim(const char *share_path, const struct ledger *share, struct error *error);

/* The same for a share that has no file. An empty one in the state directory serves all of those.
 */
bool sole_claim_in(const char *directory, const struct ledger *share, struct error *error);

#endif

/* Whether a change in the card's figure during a call was ours, where NVML cannot say. */
#ifndef TRANCHE_TENANT_MEMORY_BELIEF_H
#define TRANCHE_TENANT_MEMORY_BELIEF_H

#include "tenant/memory/measure.h"

/* `surprise_bytes` is the change less the forecast. The caller holds no lock. */
bool belief_holds(const struct measure *measure, int64_t surprise_bytes);

/* Takes in what the rest of the card holds at the start of a call. Needs session.lock. */
void belief_note_others(struct tally *tally, struct range others);

#endif

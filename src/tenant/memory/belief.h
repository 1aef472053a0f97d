/* Whether a change in the card's figure during a call was ours, where NVML cannot say. The caller
 * holds no lock. */
#ifndef TRANCHE_TENANT_MEMORY_BELIEF_H
#define TRANCHE_TENANT_MEMORY_BELIEF_H

#include "tenant/memory/measure.h"

/* `surprise_bytes` is the change less the forecast. */
bool belief_holds(const struct measure *measure, int64_t surprise_bytes);

#endif

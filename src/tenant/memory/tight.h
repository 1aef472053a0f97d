/* Room for an allocation from a pool, when its size in whole chunks does not fit the quota. We then
 * work out what the driver would really add. The caller holds no lock. */
#ifndef TRANCHE_TENANT_MEMORY_TIGHT_H
#define TRANCHE_TENANT_MEMORY_TIGHT_H

#include "tenant/memory/pools.h"

/* It may wait for queued frees, and trim pools. After a success other threads wait here, until
 * tight_end says that the allocation is entered. */
RARE bool tight_reserve(struct pool_call *call);
RARE void tight_end(void);

#endif

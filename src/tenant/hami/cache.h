/* A copy of the container's accounts for HAMi's monitor. Nothing depends on the file, which others
 * write and may cut short, so it is never mapped and a failure only leaves it stale. */
#ifndef TRANCHE_TENANT_HAMI_CACHE_H
#define TRANCHE_TENANT_HAMI_CACHE_H

#include <stdbool.h>
#include <stdint.h>

bool cache_is_wanted(void);

/* These are for the helper thread alone. */

/* Writes the file if that is due. Returns how long until it is due again, or FUTEX_FOREVER. */
int64_t cache_tick(int64_t now_ns);

/* Writes it as the process ends. */
void cache_finish(void);

#endif

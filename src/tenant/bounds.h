/* Keeping this process within its share and its user's ceilings: see ledger/imposed.h. Memory and
 * GPU time need nothing here, since every level is charged for them. */
#ifndef TRANCHE_TENANT_BOUNDS_H
#define TRANCHE_TENANT_BOUNDS_H

#include "config/site.h"
#include "tenant/device.h"

/* Adds the ceiling as the session's last level, and refuses a tenant that it cannot hold. */
bool bounds_join_ceiling(const struct site *site, const char *directory, struct error *error);

/* Once the device has its accounts. Lowers a guarantee that takes the user's past the ceiling. */
void bounds_meet_device(const struct device *device, uint64_t card_bytes);

/* The priority that a tenant which asks for this one runs at. */
enum priority bounds_priority(enum priority asked);

#endif

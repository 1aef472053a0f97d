/* Finding the records that this process is charged to. */
#ifndef TRANCHE_TENANT_LEVELS_H
#define TRANCHE_TENANT_LEVELS_H

#include "config/config.h"
#include "config/site.h"

/* Gives the session its levels: our tenant, each one that it is nested in, the share and the
 * ceiling. */
bool levels_open(const struct config *config, const struct site *site, struct error *error);

#endif

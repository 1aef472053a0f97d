/* What the administrator lets `set` do. */
#ifndef TRANCHE_CLI_CONTROL_BOUNDS_H
#define TRANCHE_CLI_CONTROL_BOUNDS_H

#include "cli/control/change.h"

/* Refuses a planned change that passes the owner's ceilings, or that loosens a guarded tenant. */
bool bounds_check_change(const struct change *change, const struct terms *terms,
                         bool oversubscribes, struct error *error);

#endif

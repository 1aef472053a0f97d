/* Slurm passes no descriptor from a prolog to its task, so a process of ours holds the lease. */
#ifndef TRANCHE_CLI_SLURM_HOLDER_H
#define TRANCHE_CLI_SLURM_HOLDER_H

#include "config/site.h"

/* Makes or joins the tenant of the site's share, and keeps it alive until that process ends. */
bool holder_start(const struct site *site, int32_t pid, struct error *error);

#endif

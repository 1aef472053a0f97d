/* Asking Slurm's controller, through the site's own client: libslurm's ABI changes every release.
 */
#ifndef TRANCHE_CLUSTER_SLURM_SCONTROL_H
#define TRANCHE_CLUSTER_SLURM_SCONTROL_H

#include "base/error.h"

/* The output of `scontrol --details show ENTITY NAME`, for the caller to free. With no `program`
 * it is looked for in the system's directories, and then in PATH. */
char *scontrol_show(const char *program, const char *entity, const char *name, struct error *error);

#endif

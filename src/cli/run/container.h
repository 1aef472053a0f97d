/* A run inside a container whose cards HAMi-core's variables limit one by one. */
#ifndef TRANCHE_CLI_RUN_CONTAINER_H
#define TRANCHE_CLI_RUN_CONTAINER_H

#include "cli/run/tenancy.h"

/* Refuses a limit that would tighten none of the chosen GPUs. */
bool container_check_tighter(const struct request *request, const struct gpu_choice *gpus,
                             struct error *error);

/* Enters the chosen GPUs' own limits in the tenant and those around it, once they have the GPUs. */
void container_limit_gpus(struct tenancy *tenancy, const struct request *request,
                          const struct gpu_choice *gpus);

#endif

/* A step with fewer shards than its job is a tenant nested in the job's, made by the ordinary
 * variables. Slurm hands those on to whatever the step submits, so one more lists them. */
#ifndef TRANCHE_CLI_SLURM_STEP_H
#define TRANCHE_CLI_SLURM_STEP_H

#include "base/error.h"
#include "base/limits.h"

/* Unsets what was exported for an earlier step, unless the job has changed it since. */
void step_forget(void);

/* Exports the step's name and limits. A variable that asks for no more than they allow stays. */
bool step_export(uint32_t step, const struct limits *limits, struct error *error);

#endif

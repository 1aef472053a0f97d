/* What this machine has, and what Tranche can do with it. */
#ifndef TRANCHE_CLI_DOCTOR_MACHINE_MACHINE_H
#define TRANCHE_CLI_DOCTOR_MACHINE_MACHINE_H

#include "cli/doctor/checkup.h"
#include "cli/doctor/trial.h"

/* Fills in all but the proofs, and leaves the target as the only GPU that children see. `gpu` is
 * the value of --gpu, or NULL. It fails only for a bad one, or when no process can be started. */
bool machine_examine(struct checkup *checkup, const char *gpu, struct error *error);

/* Its steps. */

/* Takes the doctor's children out of any tenant and limits that it was started with. */
bool environment_clean(struct checkup *checkup, struct error *error);

void files_examine(struct checkup *checkup);
void state_examine(struct checkup *checkup);

void preload_begin(struct checkup *checkup, struct trial *trial);
void preload_finish(struct checkup *checkup, struct trial *trial, int64_t deadline_ns);

/* `failure` is empty if CUDA described its GPUs. */
void driver_judge(struct checkup *checkup, const struct error *failure, bool hangs);
void coverage_judge(struct checkup *checkup);
void nvml_judge(struct checkup *checkup);

void features_examine(struct checkup *checkup);

#endif

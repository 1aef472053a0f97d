/* The driver's checkpoint API, for the program only. It joins no tenant and makes no context. */
#ifndef TRANCHE_DRIVER_CHECKPOINT_H
#define TRANCHE_DRIVER_CHECKPOINT_H

#include "base/error.h"
#include "base/format.h"
#include "driver/cuda_checkpoint_types.h"

#define CHECKPOINT_LOCK_TIMEOUT_S 10

enum checkpoint_step {
    CHECKPOINT_LOCK,    /* running → locked, once its submitted work has finished */
    CHECKPOINT_MOVE,    /* locked → checkpointed */
    CHECKPOINT_RESTORE, /* checkpointed → locked */
    CHECKPOINT_UNLOCK   /* locked → running */
};

/* Starts the driver, unless it has been. The rest need that. */
bool checkpoint_open(struct error *error);

/* Both wait for as long as the process is stopped. */
CUresult checkpoint_state(int pid, CUprocessState *state);
CUresult checkpoint_take_step(int pid, enum checkpoint_step step);

struct short_text checkpoint_error_name(CUresult result);

#endif

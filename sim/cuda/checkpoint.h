/* Locking a process and moving its memory off the cards. A thread of the process does the work, as
 * in the real driver, so it goes on if the asker is killed and stands still if the process is
 * stopped. The caller holds the driver lock. */
#ifndef TRANCHE_SIM_CUDA_CHECKPOINT_H
#define TRANCHE_SIM_CUDA_CHECKPOINT_H

#include "machine/mailbox.h"

void checkpoint_start(void);

/* Around every driver call. The first waits while the process is locked. */
void checkpoint_enter_call(const char *name);
void checkpoint_leave_call(void);

CUresult checkpoint_get_state(int pid, CUprocessState *state);
CUresult checkpoint_ask(int pid, enum action action, unsigned timeout_ms);

#endif

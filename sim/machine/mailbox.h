/* How one process asks another's driver to lock, checkpoint, restore or unlock it. Unlike the rest
 * of the machine, the asker waits: for as long as the other is alive, as with the real driver. */
#ifndef TRANCHE_SIM_MACHINE_MAILBOX_H
#define TRANCHE_SIM_MACHINE_MAILBOX_H

#include "driver/cuda_checkpoint_types.h"

#include <stdatomic.h>

enum action {
    ACTION_GET_STATE,
    ACTION_LOCK,
    ACTION_CHECKPOINT,
    ACTION_RESTORE,
    ACTION_UNLOCK
};

struct question {
    enum action action;
    unsigned timeout_ms;
};

struct answer {
    CUresult result;
    CUprocessState state;
};

/* The counts are futexes, and differ while a question is open. Each is raised last. */
struct mailbox {
    atomic_uint asked, answered;
    atomic_int addressee;
    atomic_uint action, timeout_ms;
    atomic_uint result, state;
};

/* What an asker that has since been killed began is finished first. */
struct answer mailbox_ask(int pid, struct question question);

/* Answers this process's questions for ever. */
_Noreturn void mailbox_serve(struct answer (*answer)(struct question question));

#endif

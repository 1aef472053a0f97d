/* A tenant's processes, with those of the tenants nested in it, and the driver's steps on each.
 *
 * A process is locked or moved out only while its tenant, or one that that is nested in, is in a
 * run state from RUN_EVICTING on. Nothing else is written down: the driver is asked where each
 * process stands, so a command can take up from wherever the last one was killed. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_JOB_H
#define TRANCHE_CLI_CONTROL_EVICT_JOB_H

#include "cli/admission/gauge.h"
#include "cli/control/target.h"
#include "driver/checkpoint.h"
#include "ledger/occupants.h"

struct process {
    const struct occupant *occupant;
    int32_t pid;
    uint64_t bytes; /* on all cards, with what calls under way may have taken */
    CUprocessState state;
    bool ended;
};

struct job {
    struct target *target;
    size_t nested_count;
    struct target *nested; /* held, so that no other command moves the same processes */
    struct gauge gauge;

    struct occupants occupants;
    size_t count;
    struct process processes[LEDGER_MOST_SLOTS];
};

/* Root is itself between these two, and not the owner. NULL on failure. */
struct job *job_open(struct target *target, struct error *error);
void job_close(struct job *job);

enum job_purpose {
    JOB_TO_MOVE_OUT,  /* leaves out the nested tenants that are evicted */
    JOB_TO_BRING_BACK /* and those that are partly so */
};

/* Lists the processes that hold memory or are not running, and asks the driver for their states.
 * Fails if one of them cannot be reached. The last list is void after either. */
bool job_list(struct job *job, enum job_purpose purpose, struct error *error);

/* Waits a while for the processes that are making their first context. */
void job_await_contexts(struct job *job);

static inline bool process_is(const struct process *process, CUprocessState state)
{
    return !process->ended && process->state == state;
}

size_t job_count(const struct job *job, CUprocessState state);

/* Fails if the driver has given up on one of them. */
bool job_check_whole(const struct job *job, struct error *error);

/* Succeeds too if the process has ended. */
bool job_step(struct job *job, struct process *process, enum checkpoint_step step,
              struct error *error);

/* "1.5 GiB of 2 processes", of those that have not ended; empty if there are none. */
struct short_text job_describe(const struct job *job);

#endif

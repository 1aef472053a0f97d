#include "cli/control/evict/moves.h"

#include "cli/control/evict/cards.h"
#include "cli/control/evict/host_memory.h"
#include "cli/control/evict/progress.h"

static bool check_movable(const struct job *job, struct error *error)
{
    static const char *const causes[IMMOVABLE_COUNT] = {
        [IMMOVABLE_MANAGED] = "has managed memory",
        [IMMOVABLE_EXPORTED] = "has exported memory for other processes to share",
        [IMMOVABLE_IMPORTED] = "has imported another process's memory",
        [IMMOVABLE_UNKNOWN] = "has memory of a kind that a newer Tranche knows"};
    for (size_t i = 0; i < job->count; i++) {
        const struct process *process = &job->processes[i];
        if (process->ended || process->state == CU_PROCESS_STATE_CHECKPOINTED)
            continue;
        for (size_t kind = 0; kind < IMMOVABLE_COUNT; kind++) {
            if (process->occupant->immovables[kind])
                return fail(error, "its process %d %s, which the driver cannot move", process->pid,
                            causes[kind]);
        }
    }
    return true;
}

static bool check_host(const struct job *job, struct error *error)
{
    struct host_need needs[LEDGER_MOST_SLOTS];
    size_t count = 0;
    for (const struct process *each = job->processes; each < job->processes + job->count; each++) {
        if (process_is(each, CU_PROCESS_STATE_RUNNING) || process_is(each, CU_PROCESS_STATE_LOCKED))
            needs[count++] = (struct host_need){each->pid, each->bytes};
    }
    return host_memory_check("/proc", needs, count, error);
}

bool moves_check_out(struct job *job, struct error *error)
{
    return job_list(job, JOB_TO_MOVE_OUT, error) && job_check_whole(job, error) &&
           check_movable(job, error) && cards_check_known(job, error) && check_host(job, error);
}

static bool lock_running(struct job *job, struct error *error)
{
    progress_show("waiting for the tenant's GPU work to finish");
    for (struct process *each = job->processes; each < job->processes + job->count; each++) {
        if (process_is(each, CU_PROCESS_STATE_RUNNING) &&
            !(progress_may_go_on(error) && job_step(job, each, CHECKPOINT_LOCK, error)))
            return false;
    }
    return true;
}

/* All are locked before any is moved, so that none waits on the GPU for one that has left it. A
 * process can take more memory until it is locked, so the last check is of locked ones. */
static bool lock_all(struct job *job, struct error *error)
{
    job_await_contexts(job);
    while (moves_check_out(job, error)) {
        if (job_count(job, CU_PROCESS_STATE_RUNNING) == 0)
            return true;
        if (!lock_running(job, error))
            break;
    }
    return false;
}

bool moves_out(struct job *job, struct error *error)
{
    if (!lock_all(job, error))
        return false;
    size_t count = job_count(job, CU_PROCESS_STATE_LOCKED);
    size_t number = 0;
    for (struct process *each = job->processes; each < job->processes + job->count; each++) {
        if (!process_is(each, CU_PROCESS_STATE_LOCKED))
            continue;
        /* Others may have taken host memory while the last one was moved. */
        if (!progress_may_go_on(error) || (number > 0 && !check_host(job, error)))
            return false;
        progress_show("moving %s of process %d to host memory (%zu of %zu)",
                      format_bytes(each->bytes).text, each->pid, ++number, count);
        if (!job_step(job, each, CHECKPOINT_MOVE, error))
            return false;
    }
    return true;
}

static bool restore_each(struct job *job, bool heeds_signals, struct error *error)
{
    size_t count = job_count(job, CU_PROCESS_STATE_CHECKPOINTED);
    size_t number = 0;
    for (struct process *each = job->processes; each < job->processes + job->count; each++) {
        if (!process_is(each, CU_PROCESS_STATE_CHECKPOINTED))
            continue;
        if ((heeds_signals && !progress_may_go_on(error)) || !cards_check_room(job, error))
            return false;
        progress_show("moving %s of process %d back to the GPU (%zu of %zu)",
                      format_bytes(each->bytes).text, each->pid, ++number, count);
        if (!job_step(job, each, CHECKPOINT_RESTORE, error))
            return false;
    }
    return true;
}

bool moves_restore(struct job *job, bool heeds_signals, struct error *error)
{
    if (!job_check_whole(job, error))
        return false;
    if (job_count(job, CU_PROCESS_STATE_CHECKPOINTED) == 0)
        return true;
    int turn = cards_take_turn(job);
    bool restored = restore_each(job, heeds_signals, error);
    cards_end_turn(turn);
    return restored;
}

bool moves_unlock(struct job *job, struct error *error)
{
    for (struct process *each = job->processes; each < job->processes + job->count; each++) {
        if (process_is(each, CU_PROCESS_STATE_LOCKED) &&
            !job_step(job, each, CHECKPOINT_UNLOCK, error))
            return false;
    }
    return true;
}

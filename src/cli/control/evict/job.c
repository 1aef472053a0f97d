#include "cli/control/evict/job.h"

#include "base/clock.h"
#include "cli/control/evict/sighting.h"
#include "ledger/control.h"

#include <stdio.h>
#include <stdlib.h>

#define NAP_NS (5 * MILLISECOND_NS)
/* A process that ends gives up its address space first, then its GPU, and then its slots. */
#define ENDING_PATIENCE_NS (2 * SECOND_NS)
#define CONTEXT_PATIENCE_NS (5 * SECOND_NS)

static bool hold_nested(struct job *job, const struct roster *roster, struct error *error)
{
    job->nested = calloc(roster->count + 1, sizeof *job->nested);
    if (!job->nested)
        return fail(error, "the host is out of memory");
    for (size_t i = 0; i < roster->count; i++) {
        bool absent = false;
        struct error cause;
        if (target_open_nested(&job->nested[job->nested_count], job->target,
                               roster->entries[i].spec.name, &absent, &cause))
            job->nested_count++;
        else if (!absent)
            return fail(error, "%s", cause.text);
    }
    return true;
}

struct job *job_open(struct target *target, struct error *error)
{
    struct job *job = calloc(1, sizeof *job);
    if (!job) {
        fail(error, "the host is out of memory");
        return NULL;
    }
    struct roster roster = {0};
    job->target = target;
    bool held = target_list_nested(target, &roster, error) && hold_nested(job, &roster, error);
    roster_free(&roster);
    target_become_caller(target);
    if (!held)
        job_close(job);
    return held ? job : NULL;
}

void job_close(struct job *job)
{
    gauge_rest(&job->gauge);
    target_become_owner(job->target);
    while (job->nested_count > 0)
        target_close(&job->nested[--job->nested_count]);
    free(job->nested);
    free(job);
}

static uint64_t sum_of(const uint64_t bytes[LEDGER_MOST_GPUS])
{
    uint64_t sum = 0;
    for (size_t gpu = 0; gpu < LEDGER_MOST_GPUS; gpu++)
        sum += bytes[gpu];
    return sum;
}

static uint64_t bytes_of(const struct occupant *occupant)
{
    return sum_of(occupant->used_bytes) + sum_of(occupant->reserved_bytes);
}

/* Of two with one PID, in different namespaces, we cannot tell which is the one that we see. */
static enum sighting look_for(const struct job *job, const struct occupant *occupant)
{
    for (const struct occupant *other = job->occupants.each;
         other < job->occupants.each + job->occupants.count; other++) {
        if (other != occupant && other->pid == occupant->pid)
            return SIGHTING_NONE;
    }
    return sighting_of(&job->target->ledger, occupant->pid);
}

static const struct occupant *first_unseen(const struct job *job)
{
    for (size_t i = 0; i < job->occupants.count; i++) {
        const struct occupant *occupant = &job->occupants.each[i];
        if (bytes_of(occupant) && look_for(job, occupant) == SIGHTING_NONE)
            return occupant;
    }
    return NULL;
}

static void follow_beacons(struct job *job)
{
    for (size_t i = 0; i < job->occupants.count; i++) {
        struct occupant *occupant = &job->occupants.each[i];
        if (sighting_of(&job->target->ledger, occupant->beacon_pid) != SIGHTING_NONE)
            occupant->pid = occupant->beacon_pid;
    }
}

static bool read_occupants(struct job *job, struct error *error)
{
    for (int64_t until_ns = clock_now_ns() + ENDING_PATIENCE_NS;; clock_sleep_ns(NAP_NS)) {
        if (!occupants_read(&job->target->ledger, &job->occupants, error))
            return false;
        follow_beacons(job);
        const struct occupant *unseen = first_unseen(job);
        if (!unseen)
            return true;
        if (clock_now_ns() > until_ns)
            return fail(error,
                        "its process %d cannot be found under that PID here, as happens when it is "
                        "in another PID namespace; run this command in the tenant's container or "
                        "on the host",
                        unseen->pid);
    }
}

void job_await_contexts(struct job *job)
{
    struct error ignored; /* job_list meets it again */
    job->count = 0;
    for (int64_t until_ns = clock_now_ns() + CONTEXT_PATIENCE_NS;; clock_sleep_ns(NAP_NS)) {
        bool making = false;
        if (!occupants_read(&job->target->ledger, &job->occupants, &ignored))
            return;
        for (size_t i = 0; i < job->occupants.count; i++) {
            const struct occupant *occupant = &job->occupants.each[i];
            making |= sum_of(occupant->reserved_bytes) && !sum_of(occupant->used_bytes);
        }
        if (!making || clock_now_ns() > until_ns)
            return;
    }
}

static bool is_left_out(const struct job *job, int32_t pid, enum job_purpose purpose)
{
    for (size_t i = 0; i < job->nested_count; i++) {
        const struct ledger *ledger = &job->nested[i].ledger;
        enum run_state state = control_run_state(ledger);
        bool out = purpose == JOB_TO_MOVE_OUT ? state == RUN_EVICTED : state >= RUN_EVICTING;
        if (out && sighting_of(ledger, pid) != SIGHTING_NONE)
            return true;
    }
    return false;
}

static bool refuse_stopped(int32_t pid, struct error *error)
{
    return fail(error,
                "its process %d is stopped, and the driver can move only one that runs; continue "
                "it with 'kill -CONT %d'",
                pid, pid);
}

static bool has_ended(const struct job *job, const struct process *process)
{
    return sighting_of(&job->target->ledger, process->pid) == SIGHTING_NONE;
}

static bool ask_state(const struct job *job, struct process *process, struct error *error)
{
    if (!checkpoint_open(error))
        return false;
    CUprocessState state = CU_PROCESS_STATE_RUNNING;
    CUresult result = checkpoint_state(process->pid, &state);
    if (result == CUDA_SUCCESS)
        process->state = state <= CU_PROCESS_STATE_FAILED ? state : CU_PROCESS_STATE_FAILED;
    else
        process->ended = has_ended(job, process);
    return result == CUDA_SUCCESS || process->ended ||
           fail(error, "the driver does not give the state of its process %d (%s)", process->pid,
                checkpoint_error_name(result).text);
}

/* One that holds nothing is not moved, but it may have freed its last as it was being locked. */
static bool add(struct job *job, const struct occupant *occupant, enum job_purpose purpose,
                struct error *error)
{
    struct process process = {.occupant = occupant, .pid = occupant->pid};
    enum sighting sighting = look_for(job, occupant);
    process.bytes = bytes_of(occupant);
    if (sighting == SIGHTING_NONE || is_left_out(job, process.pid, purpose))
        return true;
    if (sighting == SIGHTING_STOPPED)
        return !process.bytes || refuse_stopped(process.pid, error);

    struct error cause;
    if (!ask_state(job, &process, &cause))
        return !process.bytes || fail(error, "%s", cause.text);
    if (process.bytes || process.state != CU_PROCESS_STATE_RUNNING)
        job->processes[job->count++] = process;
    return true;
}

bool job_list(struct job *job, enum job_purpose purpose, struct error *error)
{
    job->count = 0;
    if (!read_occupants(job, error))
        return false;
    for (size_t i = 0; i < job->occupants.count; i++) {
        if (!add(job, &job->occupants.each[i], purpose, error))
            return false;
    }
    return true;
}

size_t job_count(const struct job *job, CUprocessState state)
{
    size_t count = 0;
    for (size_t i = 0; i < job->count; i++)
        count += process_is(&job->processes[i], state);
    return count;
}

bool job_check_whole(const struct job *job, struct error *error)
{
    for (size_t i = 0; i < job->count; i++) {
        if (process_is(&job->processes[i], CU_PROCESS_STATE_FAILED))
            return fail(error,
                        "the driver has lost the GPU state of its process %d; end that process",
                        job->processes[i].pid);
    }
    return true;
}

bool job_step(struct job *job, struct process *process, enum checkpoint_step step,
              struct error *error)
{
    static const struct {
        const char *verb;
        CUprocessState after;
    } steps[] = {[CHECKPOINT_LOCK] = {"lock", CU_PROCESS_STATE_LOCKED},
                 [CHECKPOINT_MOVE] = {"move", CU_PROCESS_STATE_CHECKPOINTED},
                 [CHECKPOINT_RESTORE] = {"restore", CU_PROCESS_STATE_LOCKED},
                 [CHECKPOINT_UNLOCK] = {"unlock", CU_PROCESS_STATE_RUNNING}};

    /* A step can take a minute, in which the next PID may have gone to a stranger. */
    enum sighting sighting = sighting_of(&job->target->ledger, process->pid);
    if (sighting == SIGHTING_STOPPED)
        return refuse_stopped(process->pid, error);
    CUresult result =
        sighting == SIGHTING_LIVE ? checkpoint_take_step(process->pid, step) : CUDA_ERROR_NOT_FOUND;
    if (result == CUDA_SUCCESS)
        process->state = steps[step].after;
    else
        process->ended = has_ended(job, process);
    if (result == CUDA_SUCCESS || process->ended)
        return true;

    struct error ignored;
    ask_state(job, process, &ignored);
    if (process->ended)
        return true;
    if (step == CHECKPOINT_LOCK && result == CUDA_ERROR_NOT_READY)
        return fail(error, "the GPU work of its process %d did not finish within %d s",
                    process->pid, CHECKPOINT_LOCK_TIMEOUT_S);
    return job_check_whole(job, error) &&
           fail(error, "the driver failed to %s its process %d (%s)", steps[step].verb,
                process->pid, checkpoint_error_name(result).text);
}

struct short_text job_describe(const struct job *job)
{
    size_t count = 0;
    uint64_t bytes = 0;
    for (const struct process *each = job->processes; each < job->processes + job->count; each++) {
        count += !each->ended;
        bytes += each->ended ? 0 : sum_of(each->occupant->used_bytes);
    }
    struct short_text out = {""};
    if (count)
        (void)snprintf(out.text, sizeof out.text, "%.16s of %u %s", format_bytes(bytes).text,
                       (unsigned)count, count == 1 ? "process" : "processes");
    return out;
}

#include "cuda/checkpoint.h"

#include "base/clock.h"
#include "base/futex.h"
#include "cuda/memory/physical.h"
#include "cuda/memory/pool.h"
#include "engine/waiting.h"
#include "machine/machine.h"

#include <string.h>

/* An H200 moved 9 GiB out in 6.9 s and back in 2.9 s. */
#define OUT_NS_PER_MIB (749 * MICROSECOND_NS)
#define BACK_NS_PER_MIB (315 * MICROSECOND_NS)
#define STEP_BYTES (64 * MIB)
#define NAP_NS (200 * MICROSECOND_NS)
#define OWN_PREFIX "cuCheckpoint"

static CUprocessState current_state;
static atomic_uint barred; /* a futex: calls wait */
static int calls_under_way;
static _Thread_local bool in_call;
static struct holding moved[MAX_CARDS];

static void nap(int64_t duration_ns)
{
    driver_unlock();
    clock_sleep_ns(duration_ns);
    driver_lock();
}

void checkpoint_enter_call(const char *name)
{
    /* A lock waits for host functions, and a process may unlock itself. */
    if (in_host_callback() || strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0)
        return;
    while (barred) {
        driver_unlock();
        futex_wait(&barred, true, FUTEX_FOREVER);
        driver_lock();
    }
    calls_under_way++;
    in_call = true;
}

void checkpoint_leave_call(void)
{
    calls_under_way -= in_call;
    in_call = false;
}

static CUresult unlock(void)
{
    current_state = CU_PROCESS_STATE_RUNNING;
    barred = false;
    futex_wake_all(&barred);
    return CUDA_SUCCESS;
}

static CUresult lock(unsigned timeout_ms)
{
    int64_t until_ns = timeout_ms ? clock_now_ns() + (timeout_ms * MILLISECOND_NS) : INT64_MAX;
    barred = true;
    for (advance_and_wake(); calls_under_way || engine_active(); advance_and_wake()) {
        if (clock_now_ns() > until_ns) {
            unlock();
            return CUDA_ERROR_NOT_READY;
        }
        nap(NAP_NS);
    }
    current_state = CU_PROCESS_STATE_LOCKED;
    return CUDA_SUCCESS;
}

/* TRANCHE_SIM_FAIL in the process that is moved, and not in the one that asks. */
static CUresult planned_breakage(const char *name)
{
    static long counted;
    if (strcmp(settings.fail_function, name) != 0 || ++counted != settings.fail_call)
        return CUDA_SUCCESS;
    current_state = CU_PROCESS_STATE_FAILED;
    return CUDA_ERROR_UNKNOWN;
}

/* NVML's figure falls while the process is still listed. */
static void move_out(int card)
{
    moved[card] = machine_holding(card);
    uint64_t left_bytes = moved[card].bytes;
    for (; left_bytes > STEP_BYTES; left_bytes -= STEP_BYTES) {
        nap((int64_t)(STEP_BYTES / MIB) * OUT_NS_PER_MIB);
        machine_return_bytes(card, STEP_BYTES);
    }
    if (left_bytes)
        nap((int64_t)(left_bytes / MIB) * OUT_NS_PER_MIB);
    machine_return_holding(card, machine_holding(card));
}

static CUresult checkpoint(void)
{
    physical_check_descriptors();
    if (allocation_any_managed() || shares_any_held() || pool_any_shared())
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(planned_breakage("cuCheckpointProcessCheckpoint"));
    for (int card = 0; card < settings.card_count; card++)
        move_out(card);
    current_state = CU_PROCESS_STATE_CHECKPOINTED;
    return CUDA_SUCCESS;
}

static CUresult restore(void)
{
    TRY(planned_breakage("cuCheckpointProcessRestore"));
    uint64_t bytes = 0;
    for (int card = 0; card < settings.card_count; card++) {
        bytes += moved[card].bytes;
        if (machine_take_holding(card, moved[card]))
            continue;
        while (card-- > 0)
            machine_return_holding(card, moved[card]);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    nap((int64_t)(bytes / MIB) * BACK_NS_PER_MIB);
    current_state = CU_PROCESS_STATE_LOCKED;
    return CUDA_SUCCESS;
}

static CUresult need_state(CUprocessState state)
{
    return current_state == state ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

static CUresult act(struct question question)
{
    switch (question.action) {
    case ACTION_LOCK:
        TRY(need_state(CU_PROCESS_STATE_RUNNING));
        return lock(question.timeout_ms);
    case ACTION_CHECKPOINT:
        TRY(need_state(CU_PROCESS_STATE_LOCKED));
        return checkpoint();
    case ACTION_RESTORE:
        TRY(need_state(CU_PROCESS_STATE_CHECKPOINTED));
        return restore();
    case ACTION_UNLOCK:
        TRY(need_state(CU_PROCESS_STATE_LOCKED));
        return unlock();
    default:
        return CUDA_SUCCESS;
    }
}

static struct answer answer(struct question question)
{
    driver_lock();
    CUresult result = act(question);
    struct answer given = {result, current_state};
    driver_unlock();
    return given;
}

static void *serve(__attribute__((unused)) void *unused)
{
    mailbox_serve(answer);
}

void checkpoint_start(void)
{
    driver_start_thread(serve);
}

static struct answer ask(int pid, struct question question)
{
    if (settings.driver_version < CHECKPOINT_SINCE)
        return (struct answer){.result = CUDA_ERROR_NOT_SUPPORTED};
    if (pid <= 0)
        return (struct answer){.result = CUDA_ERROR_INVALID_VALUE};
    driver_unlock();
    struct answer given = mailbox_ask(pid, question);
    driver_lock();
    return given;
}

CUresult checkpoint_get_state(int pid, CUprocessState *state)
{
    struct answer given = ask(pid, (struct question){.action = ACTION_GET_STATE});
    TRY(given.result);
    return ANSWER(state, given.state);
}

CUresult checkpoint_ask(int pid, enum action action, unsigned timeout_ms)
{
    return ask(pid, (struct question){action, timeout_ms}).result;
}

#include "machine/mailbox.h"

#include "base/clock.h"
#include "base/futex.h"
#include "machine/machine.h"
#include "machine/pids.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define LOOK_AGAIN_NS (5 * MILLISECOND_NS)

/* What the real driver is reported to say of a process that has not started CUDA. */
static const struct answer NOBODY_THERE = {.result = CUDA_ERROR_NOT_INITIALIZED};

static bool is_at(int slot, int pid)
{
    return pid > 0 && machine->pids[slot] && pids_of_slot(slot, pids_own_namespace()) == pid &&
           machine_is_alive(slot);
}

static int slot_of(int pid)
{
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        if (is_at(slot, pid))
            return slot;
    }
    return NOBODY;
}

/* False if the process ends first. */
static bool await_answer(int slot, int pid)
{
    struct mailbox *box = &machine->mailboxes[slot];
    for (unsigned seen = box->answered; seen != box->asked; seen = box->answered) {
        if (!is_at(slot, pid))
            return false;
        futex_wait_shared(&box->answered, seen, LOOK_AGAIN_NS);
    }
    return true;
}

static struct answer ask_in_turn(int slot, int pid, struct question question)
{
    struct mailbox *box = &machine->mailboxes[slot];
    if (!await_answer(slot, pid))
        return NOBODY_THERE;
    box->addressee = machine->pids[slot];
    box->action = question.action;
    box->timeout_ms = question.timeout_ms;
    box->asked++;
    futex_wake_shared(&box->asked);
    if (!await_answer(slot, pid))
        return NOBODY_THERE;
    return (struct answer){(CUresult)box->result, (CUprocessState)box->state};
}

struct answer mailbox_ask(int pid, struct question question)
{
    /* The kernel's lock does not tell one process's threads apart. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int slot = slot_of(pid);
    if (slot == NOBODY)
        return NOBODY_THERE;
    if (kill(pid, 0) != 0)
        return (struct answer){.result = CUDA_ERROR_OPERATING_SYSTEM};
    pthread_mutex_lock(&lock);
    while (!machine_take_mailbox(slot))
        clock_sleep_ns(LOOK_AGAIN_NS);
    struct answer answer = ask_in_turn(slot, pid, question);
    machine_leave_mailbox(slot);
    pthread_mutex_unlock(&lock);
    return answer;
}

void mailbox_serve(struct answer (*answer)(struct question question))
{
    struct mailbox *box = &machine->mailboxes[own_slot];
    for (;;) {
        unsigned asked = box->asked;
        if (asked == box->answered) {
            futex_wait_shared(&box->asked, asked, FUTEX_FOREVER);
            continue;
        }
        /* The question may have been for the slot's last process. */
        struct answer given = box->addressee == getpid()
                                  ? answer((struct question){box->action, box->timeout_ms})
                                  : NOBODY_THERE;
        box->result = given.result;
        box->state = given.state;
        box->answered = asked;
        futex_wake_shared(&box->answered);
    }
}

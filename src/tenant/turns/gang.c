#include "tenant/turns/gang.h"

#include "base/clock.h"
#include "ledger/standing.h"
#include "policy/budget.h"
#include "tenant/settle.h"
#include "tenant/turns/backlog.h"

#define LOOK_EVERY_NS (500 * MICROSECOND_NS)
/* A GPU that is stuck says so anew every millisecond. */
#define STUCK_LASTS_NS (10 * MILLISECOND_NS)
/* The debts up to which a GPU goes along with another, and catches up with it. GPUs whose work has
 * nothing to do with each other stay at these, and so get their caps and no more. */
#define MOST_DEBT_TO_JOIN_NS (8 * BUDGET_TURN_NS)
#define MOST_DEBT_TO_CATCH_UP_NS (16 * BUDGET_TURN_NS)
/* And the work by which it catches up after a turn, at the cost of the tenant that has the next. */
#define MOST_OUT_OF_TURN_NS (10 * MILLISECOND_NS)

int64_t gang_look_every_ns(const struct device *device, int64_t alone_ns)
{
    return standing_spans_gpus(&device->accounts[0]) ? LOOK_EVERY_NS : alone_ns;
}

void gang_note_resumed(struct device *device, int64_t now_ns)
{
    if (standing_spans_gpus(&device->accounts[0]))
        standing_signal(&device->accounts[0], SIGNAL_RESUMED, now_ns);
}

static bool is_fresh(struct signal signal, int64_t lasts_ns, int64_t now_ns)
{
    return signal.at_ns != 0 && !signal.from_here && now_ns - signal.at_ns < lasts_ns;
}

bool gang_resumes(struct device *device, int64_t now_ns)
{
    struct signal signal = standing_latest(&device->accounts[0], SIGNAL_RESUMED);
    if (!is_fresh(signal, BUDGET_TURN_NS / 2, now_ns) ||
        !purse_owes_less(&device->purse, MOST_DEBT_TO_JOIN_NS, now_ns) ||
        atomic_exchange(&device->turn.followed_ns, signal.at_ns) == signal.at_ns)
        return false;
    purse_begin_turn(&device->purse, now_ns);
    return true;
}

/* One launch at a time, each after the last has ended, so that it cannot overtake the others. */
bool gang_needs_launch(struct device *device, bool held_by_cap)
{
    int64_t now_ns = clock_now_ns();
    if (!is_fresh(standing_latest(&device->accounts[0], SIGNAL_STUCK), STUCK_LASTS_NS, now_ns) ||
        (held_by_cap && !purse_owes_less(&device->purse, MOST_DEBT_TO_CATCH_UP_NS, now_ns)))
        return false;
    pthread_mutex_lock(&meter_lock);
    settle_locked(SETTLE_FINISHED);
    struct backlog backlog = backlog_of_device(device, now_ns);
    uint64_t taken_ns = standing_gpu_ns(&device->accounts[0]) - device->turn.gpu_in_turn_ns;
    bool has_had_enough = device->turn.contested && taken_ns >= MOST_OUT_OF_TURN_NS;
    pthread_mutex_unlock(&meter_lock);
    return !backlog.unfinished && backlog.left_ns == 0 && !has_had_enough;
}

#include "tenant/holdup.h"

#include "base/log.h"
#include "tenant/settle.h"

/* Overdue work is reported anew at every settling, so an older report is over. */
#define OVERDUE_LASTS_NS (50 * MILLISECOND_NS)
/* How closely the end of one launch follows another that it waited for. */
#define FOLLOWS_WITHIN_NS (2 * MILLISECOND_NS)
#define LONGEST_FOLLOWING_NS (100 * MILLISECOND_NS)
#define WARN_OVERDUE_NS (5 * SECOND_NS)

/* The last time that a launch was let through after sleeping, or out of turn. */
static struct {
    _Atomic int64_t at_ns;
    _Atomic int64_t done_ns; /* when it and those that followed at once should have run */
    const struct lane *_Atomic lane;
} opened;

bool holdup_may_explain(const struct lane *lane, int64_t launched_ns, int64_t ended_ns)
{
    int64_t at_ns = atomic_load(&opened.at_ns);
    /* Nothing waits for what follows it on its own stream. */
    int64_t done_ns = atomic_load(&opened.lane) == lane ? at_ns : atomic_load(&opened.done_ns);
    return at_ns > launched_ns && ended_ns > at_ns - (FOLLOWS_WITHIN_NS / 8) &&
           ended_ns < done_ns + FOLLOWS_WITHIN_NS;
}

/* Threads that race here only blur a guess. */
void holdup_note_passage(const struct lane *lane, bool was_held, int64_t launched_ns,
                         int64_t now_ns)
{
    int64_t done_ns = atomic_load_explicit(&opened.done_ns, memory_order_relaxed);
    if (!was_held && now_ns > done_ns)
        return;
    if (was_held)
        atomic_store(&opened.at_ns, now_ns);
    atomic_store(&opened.lane, lane);
    done_ns =
        clamp_i64(done_ns + launched_ns, now_ns + FOLLOWS_WITHIN_NS, now_ns + LONGEST_FOLLOWING_NS);
    atomic_store(&opened.done_ns, done_ns);
}

/* Work of any of the tenant's processes, on any GPU, may be waiting for this very launch. */
static bool tenant_is_overdue(const struct device *device, int64_t now_ns)
{
    int64_t reported_ns = account_overdue_ns(&device->accounts[session.tenant_levels - 1]);
    return reported_ns != 0 && now_ns - reported_ns < OVERDUE_LASTS_NS &&
           reported_ns - now_ns < OVERDUE_LASTS_NS;
}

static void note_out_of_turn(int64_t now_ns)
{
    static _Atomic int64_t first_ns;
    static _Atomic int64_t last_ns;
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (now_ns - atomic_exchange(&last_ns, now_ns) > WARN_OVERDUE_NS)
        atomic_store(&first_ns, now_ns);
    int64_t since_ns = atomic_load(&first_ns);
    if (since_ns == 0)
        atomic_store(&first_ns, now_ns);
    else if (now_ns - since_ns > WARN_OVERDUE_NS && !atomic_flag_test_and_set(&reported))
        log_line(LOG_WARN, "GPU work keeps running far past its expected time and may be waiting "
                           "for later launches, so they go ahead of the limits; the time is repaid "
                           "when that work ends");
}

/* The work may have ended since it was reported, and settling then withdraws the report. */
bool holdup_is_suspected(const struct device *device, int64_t now_ns)
{
    if (!tenant_is_overdue(device, now_ns))
        return false;
    settle_try();
    if (!tenant_is_overdue(device, now_ns))
        return false;
    note_out_of_turn(now_ns);
    return true;
}

#include "machine/activity.h"

#include "base/clock.h"
#include "machine/machine.h"
#include "machine/slices.h"

#include <sched.h>

/* A process that launches without a pause is never still, but then has little unreported. */
#define MOST_LOOKS 20

#define PUT(place, value) atomic_store_explicit(&(place), value, memory_order_release)

void activity_begin_report(int card)
{
    struct process_activity *own = &machine->cards[card].activity.of[own_slot];
    PUT(own->turn, own->turn | 1);
}

void activity_report(int card, int64_t now_ns, int64_t demand_ns, struct effort *effort)
{
    struct process_activity *own = &machine->cards[card].activity.of[own_slot];
    PUT(own->reported_ns, now_ns);
    PUT(own->demand_ns, demand_ns);
    for (int load = 0; load < LOAD_COUNT; load++) {
        PUT(own->done_ns[load], own->done_ns[load] + effort->done_ns[load]);
        effort->done_ns[load] = 0;
    }
    if (demand_ns > LINGER_NS) {
        double per_ns = 1 / (double)(demand_ns - LINGER_NS);
        for (int load = 0; load < LOAD_COUNT; load++)
            PUT(own->loads[load], effort->queued_ns[load] * per_ns);
    }
    PUT(own->turn, (own->turn | 1) + 1);
}

void activity_count_copy(struct traffic traffic)
{
    bool is_peer = traffic.from != ON_HOST && traffic.to != ON_HOST;
    if (traffic.from != ON_HOST) {
        struct card_activity *sender = &machine->cards[traffic.from].activity;
        sender->link_bytes[is_peer ? NVLINK_SENT : PCIE_SENT] += traffic.bytes;
    }
    if (traffic.to != ON_HOST) {
        struct card_activity *receiver = &machine->cards[traffic.to].activity;
        receiver->link_bytes[is_peer ? NVLINK_RECEIVED : PCIE_RECEIVED] += traffic.bytes;
    }
}

static double load_of(const struct process_activity *process, int load)
{
    double fraction = process->loads[load];
    if (fraction < 0)
        return 0;
    return fraction < 1 ? fraction : 1;
}

static void add_up(int card, struct activity *sums)
{
    struct schedule schedule;
    *sums = (struct activity){.time_ns = clock_now_ns()};
    slices_foresee(card, sums->time_ns, &schedule);
    int recent_count = 0;
    for (int slot = 1; slot <= schedule.last_slot; slot++) {
        const struct process_activity *process = &machine->cards[card].activity.of[slot];
        int64_t demand_ns = process->demand_ns;
        int64_t since_ns = sums->time_ns - process->reported_ns;
        bool is_queued = demand_ns > LINGER_NS && machine_is_alive(slot);
        int64_t given_ns = demand_ns - max_i64(schedule.bids[slot].demand_ns, LINGER_NS);
        given_ns = is_queued ? clamp_i64(given_ns, 0, since_ns) : 0;
        bool is_recent = (is_queued && given_ns + LINGER_NS < demand_ns) ||
                         since_ns - given_ns < 2 * UTILIZATION_WINDOW_NS;
        recent_count += is_recent;
        for (int load = 0; load < LOAD_COUNT; load++) {
            double fraction = load_of(process, load);
            sums->total_ns[load] +=
                (uint64_t)(process->done_ns[load] + ((double)given_ns * fraction));
            sums->recent[load] += is_recent ? fraction : 0;
        }
    }
    double busy = schedule_utilization_percent(&schedule) / 100.0;
    for (int load = 0; load < LOAD_COUNT; load++)
        sums->recent[load] *= recent_count ? busy / recent_count : 0;
    sums->recent[LOAD_ENGINE] = busy;
}

/* A sum that changes with every report, and is 0 during one. */
static uint64_t turns(int card)
{
    uint64_t sum = 1;
    for (int slot = 1; slot <= machine_last_slot(); slot++) {
        uint64_t turn = machine->cards[card].activity.of[slot].turn;
        if (turn % 2 && machine_is_alive(slot))
            return 0;
        sum += turn;
    }
    return sum;
}

struct activity activity_of(int card)
{
    struct card_activity *shared = &machine->cards[card].activity;
    uint64_t highest_ns[LOAD_COUNT];
    for (int load = 0; load < LOAD_COUNT; load++)
        highest_ns[load] = shared->highest_ns[load];
    struct activity activity;
    for (int look = 0; look < MOST_LOOKS; look++) {
        uint64_t before = turns(card);
        add_up(card, &activity);
        if (before && before == turns(card))
            break;
        sched_yield();
    }
    for (int load = 0; load < LOAD_COUNT; load++) {
        raise_to(&shared->withdrawn_ns[load],
                 excess_u64(highest_ns[load], activity.total_ns[load]));
        activity.total_ns[load] += shared->withdrawn_ns[load];
        raise_to(&shared->highest_ns[load], activity.total_ns[load]);
    }
    for (int link = 0; link < LINK_COUNT; link++)
        activity.link_bytes[link] = shared->link_bytes[link];
    return activity;
}

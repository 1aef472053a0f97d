#include "machine/schedule.h"

#include "base/units.h"

#define SLICE_NS (2 * MILLISECOND_NS)
#define PREEMPTION_NS (198 * MICROSECOND_NS)  /* 9% of a slice and its switch */
#define IDLE_SWITCH_NS (130 * MICROSECOND_NS) /* no running kernel to save */
#define WINDOW_NS UTILIZATION_WINDOW_NS
#define LONGEST_DEMAND_NS ((INT64_C(1) << (62 - SLOT_BITS)) - 1) /* a hundred days */

static struct bid bid_of(int64_t demand_ns, int seat)
{
    return (struct bid){clamp_i64(demand_ns, 0, LONGEST_DEMAND_NS) & LONGEST_DEMAND_NS,
                        seat & SLOT_MASK};
}

static void note_change(struct schedule *schedule, int64_t slot)
{
    if (schedule->change_count == 0)
        schedule->first_change_ns = schedule->time_ns;
    schedule->recent[schedule->change_count++ % RECENT_CHANGES] =
        ((uint64_t)(schedule->time_ns - schedule->first_change_ns) << SLOT_BITS) | (uint64_t)slot;
}

static void pass_time(struct schedule *schedule, int64_t until_ns, bool busy)
{
    int64_t rate = busy ? 1 : 0;
    int64_t window_end_ns = ((schedule->time_ns / WINDOW_NS) + 1) * WINDOW_NS;
    schedule->window_busy_ns += rate * (min_i64(until_ns, window_end_ns) - schedule->time_ns);
    if (until_ns >= window_end_ns) {
        bool skipped_one = until_ns >= window_end_ns + WINDOW_NS;
        schedule->last_window_busy_ns = skipped_one ? rate * WINDOW_NS : schedule->window_busy_ns;
        schedule->window_busy_ns = rate * (until_ns % WINDOW_NS);
    }
    schedule->time_ns = until_ns;
}

/* Round robin. */
static int64_t next_rival(const struct schedule *schedule)
{
    int64_t nearest = SLOT_COUNT;
    for (int64_t slot = 1; slot <= schedule->last_slot; slot++) {
        int64_t distance = (schedule->bids[slot].seat + SLOT_COUNT - schedule->holder) % SLOT_COUNT;
        if (distance > 0 && schedule->bids[slot].demand_ns > 0)
            nearest = min_i64(nearest, distance);
    }
    return nearest == SLOT_COUNT ? NOBODY : (schedule->holder + nearest) % SLOT_COUNT;
}

static int64_t holder_demand_ns(const struct schedule *schedule)
{
    int64_t longest_ns = 0;
    for (int64_t slot = 1; slot <= schedule->last_slot; slot++) {
        if (schedule->bids[slot].seat == schedule->holder)
            longest_ns = max_i64(longest_ns, schedule->bids[slot].demand_ns);
    }
    return longest_ns;
}

static void serve_holder(struct schedule *schedule, int64_t span_ns)
{
    for (int64_t slot = 1; slot <= schedule->last_slot; slot++) {
        struct bid *bid = &schedule->bids[slot];
        if (bid->seat == schedule->holder)
            *bid = bid_of(bid->demand_ns - span_ns, bid->seat);
    }
}

static void begin_switch(struct schedule *schedule, int64_t slot, int64_t cost_ns)
{
    note_change(schedule, NOBODY);
    schedule->holder = slot;
    schedule->held_from_ns = schedule->time_ns + cost_ns;
}

static int64_t slice_end_ns(const struct schedule *schedule)
{
    int64_t held_ns = max_i64(schedule->time_ns - schedule->held_from_ns, 0);
    return schedule->held_from_ns + (((held_ns / SLICE_NS) + 1) * SLICE_NS);
}

void schedule_step(struct schedule *schedule, int64_t until_ns)
{
    if (schedule->time_ns < schedule->held_from_ns) {
        pass_time(schedule, min_i64(until_ns, schedule->held_from_ns), true);
        if (schedule->time_ns == schedule->held_from_ns)
            note_change(schedule, schedule->holder);
        return;
    }
    int64_t rival = next_rival(schedule);
    int64_t demand_ns = holder_demand_ns(schedule);
    if (demand_ns <= 0) {
        if (rival == NOBODY)
            pass_time(schedule, until_ns, false);
        else
            begin_switch(schedule, rival, IDLE_SWITCH_NS);
        return;
    }
    int64_t preempt_ns = rival == NOBODY ? INT64_MAX : slice_end_ns(schedule);
    int64_t end_ns = min_i64(min_i64(until_ns, preempt_ns), schedule->time_ns + demand_ns);
    int64_t work_end_ns = schedule->time_ns + max_i64(demand_ns - LINGER_NS, 0);
    serve_holder(schedule, end_ns - schedule->time_ns);
    pass_time(schedule, min_i64(end_ns, work_end_ns), true);
    if (end_ns > work_end_ns)
        pass_time(schedule, end_ns, false);
    if (end_ns == preempt_ns && holder_demand_ns(schedule) > 0)
        begin_switch(schedule, rival, PREEMPTION_NS);
}

void schedule_set_demand(struct schedule *schedule, int slot, int seat, int64_t demand_ns)
{
    while (schedule->last_slot < slot)
        schedule->bids[++schedule->last_slot] = (struct bid){0};
    schedule->bids[slot] = bid_of(demand_ns, seat);
}

int64_t schedule_soonest_ns(const struct schedule *schedule, int seat)
{
    int64_t from_ns = max_i64(schedule->time_ns, schedule->held_from_ns);
    if (schedule->holder == seat)
        return from_ns;
    return min_i64(from_ns + holder_demand_ns(schedule) + IDLE_SWITCH_NS,
                   slice_end_ns(schedule) + PREEMPTION_NS);
}

unsigned schedule_utilization_percent(const struct schedule *schedule)
{
    return (unsigned)(((schedule->last_window_busy_ns * 100) + (WINDOW_NS / 2)) / WINDOW_NS);
}

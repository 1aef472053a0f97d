#include "machine/slices.h"

#include "base/units.h"
#include "machine/machine.h"

#define BURIAL_PERIOD_NS (2 * MILLISECOND_NS)
#define SAME_DEMAND INT64_C(-1)
#define DRAFT_COUNT (UINT64_C(2) * SLOT_COUNT)

_Static_assert(sizeof(struct bid) == sizeof(uint64_t), "each slot has one word of a copy");

union copy {
    struct schedule schedule;
    uint64_t words[SCHEDULE_WORDS];
};

enum {
    FIXED_WORDS = SCHEDULE_WORDS - SLOT_COUNT
};

static size_t words_used(const union copy *copy)
{
    return FIXED_WORDS + ((uint64_t)copy->schedule.last_slot % SLOT_COUNT) + 1;
}

/* A draft is rewritten only after it has stopped being current, which the second look detects. */
static uint64_t read_current(struct shared_card *card, union copy *copy)
{
    for (;;) {
        uint64_t version = card->current;
        _Atomic uint64_t *draft = card->drafts[version % DRAFT_COUNT];
        for (size_t i = 0; i < FIXED_WORDS; i++)
            copy->words[i] = draft[i];
        for (size_t i = FIXED_WORDS, end = words_used(copy); i < end; i++)
            copy->words[i] = draft[i];
        if (card->current == version)
            return version;
    }
}

static bool swap_in(struct shared_card *card, uint64_t version, const union copy *copy)
{
    uint64_t index = 2 * (uint64_t)own_slot;
    index += index == version % DRAFT_COUNT;
    for (size_t i = 0, end = words_used(copy); i < end; i++)
        atomic_store_explicit(&card->drafts[index][i], copy->words[i], memory_order_release);
    uint64_t next = (((version / DRAFT_COUNT) + 1) * DRAFT_COUNT) + index;
    return atomic_compare_exchange_strong(&card->current, &version, next);
}

/* Everyone does this before building on a schedule, since its author may have died first. An entry
 * only ever grows, so a process that was stopped here cannot put back an old one. */
static void save_history(struct shared_card *card, const struct schedule *schedule)
{
    uint64_t count = schedule->change_count;
    for (uint64_t n = count - min_u64(count, RECENT_CHANGES); n < count; n++) {
        _Atomic uint64_t *entry = &card->history[n % HISTORY_CHANGES];
        uint64_t change = schedule->recent[n % RECENT_CHANGES];
        uint64_t old = *entry;
        while (old < change && !atomic_compare_exchange_weak(entry, &old, change)) {
        }
    }
}

static void bury_the_dead(struct schedule *schedule)
{
    for (int slot = 1; slot <= schedule->last_slot; slot++) {
        if (schedule->bids[slot].demand_ns > 0 &&
            (machine->clients[slot].fate != CUDA_SUCCESS || !machine_is_alive(slot)))
            schedule->bids[slot].demand_ns = 0;
    }
}

static int own_seat(void)
{
    int server = clients_server_of(own_slot);
    return server == NOBODY ? own_slot : server;
}

/* Returns whether this process is resident at the end. */
static bool update(struct slices *slices, int64_t now_ns, int64_t demand_ns)
{
    struct shared_card *card = &machine->cards[slices->card];
    union copy copy;
    struct schedule *schedule = &copy.schedule;
    bool bury = now_ns >= slices->next_burial_ns;
    if (bury)
        slices->next_burial_ns = now_ns + BURIAL_PERIOD_NS;
    for (bool done = false; !done;) {
        uint64_t version = read_current(card, &copy);
        save_history(card, schedule);
        if (bury)
            bury_the_dead(schedule);
        uint64_t limit = schedule->change_count + RECENT_CHANGES;
        while (schedule->time_ns < now_ns && schedule->change_count < limit)
            schedule_step(schedule, now_ns);
        bool arrived = schedule->time_ns >= now_ns;
        if (arrived && demand_ns != SAME_DEMAND)
            schedule_set_demand(schedule, own_slot, own_seat(), demand_ns);
        done = swap_in(card, version, &copy) && arrived;
    }
    if (slices->known != schedule->change_count)
        save_history(card, schedule);
    slices->known = schedule->change_count;
    slices->first_change_ns = schedule->first_change_ns;
    slices->soonest_ns = schedule_soonest_ns(schedule, own_seat());
    return schedule->holder == own_seat() && schedule->time_ns >= schedule->held_from_ns;
}

void slices_catch_up(struct slices *slices, int64_t now_ns)
{
    bool resident = update(slices, now_ns, SAME_DEMAND);
    if (slices->known - slices->taken > HISTORY_CHANGES / 2) {
        /* Stopped for so long that its part of the history may be gone. */
        slices->resident = resident;
        slices->taken = slices->known;
    }
}

void slices_resume(struct slices *slices, int64_t now_ns)
{
    slices->resident = update(slices, now_ns, 0);
    slices->taken = slices->known;
}

void slices_declare(struct slices *slices, int64_t now_ns, int64_t demand_ns)
{
    update(slices, now_ns, demand_ns);
}

int64_t slices_take_until(struct slices *slices, int64_t time_ns)
{
    for (; slices->taken < slices->known; slices->taken++) {
        uint64_t change = machine->cards[slices->card].history[slices->taken % HISTORY_CHANGES];
        int64_t change_ns = change_time_ns(change, slices->first_change_ns);
        if (change_ns > time_ns)
            return change_ns;
        slices->resident = change_slot(change) == own_seat();
    }
    return NEVER_NS;
}

void slices_foresee(int card, int64_t now_ns, struct schedule *schedule)
{
    union copy copy;
    read_current(&machine->cards[card], &copy);
    bury_the_dead(&copy.schedule);
    while (copy.schedule.time_ns < now_ns)
        schedule_step(&copy.schedule, now_ns);
    *schedule = copy.schedule;
}

#include "engine/crowd.h"

#include "machine/machine.h"
#include "machine/slices.h"

/* A claim outlasts so short a pause, so that a client that looks late still sees its past. */
#define BRIDGED_NS (200 * MICROSECOND_NS)

void crowd_add_work(struct crowd *crowd, const struct sm_set *sms)
{
    if (!crowd->has_work || sm_set_is_empty(sms))
        crowd->sms = *sms;
    else if (!sm_set_is_empty(&crowd->sms))
        sm_set_add(&crowd->sms, sms);
    crowd->has_work = true;
}

void crowd_look(struct crowd *crowd)
{
    bool is_client = clients_server_of(own_slot) != NOBODY;
    crowd->count = 0;
    for (int slot = 1; is_client && slot <= machine_last_slot(); slot++) {
        if (!clients_runs_beside(slot))
            continue;
        const struct sm_claim *claim = &machine->cards[crowd->card].sm_claims[slot];
        struct sm_set sms;
        for (int i = 0; i < SM_SET_WORDS; i++)
            sms.words[i] = claim->sms[i];
        double room = claim->room * sm_set_part_within(&sms, &crowd->sms, card_sms(crowd->card));
        if (room > 0)
            crowd->others[crowd->count++] = (struct other){claim->from_ns, claim->until_ns, room};
    }
}

double crowd_speed(const struct crowd *crowd, int64_t time_ns)
{
    double others_room = 0;
    for (const struct other *other = crowd->others; other < crowd->others + crowd->count; other++)
        others_room += other->from_ns <= time_ns && time_ns < other->until_ns ? other->room : 0;
    if (others_room == 0)
        return 1;
    double capacity = sm_set_part_within(&(struct sm_set){0}, &crowd->sms, card_sms(crowd->card));
    double asked = crowd->room + others_room;
    return asked > capacity ? capacity / asked : 1;
}

int64_t crowd_next_change_ns(const struct crowd *crowd, int64_t time_ns)
{
    int64_t next_ns = NEVER_NS;
    for (const struct other *other = crowd->others; other < crowd->others + crowd->count; other++) {
        int64_t change_ns = other->from_ns > time_ns ? other->from_ns : other->until_ns;
        if (change_ns > time_ns)
            next_ns = min_i64(next_ns, change_ns);
    }
    return next_ns;
}

int64_t crowd_claim(struct crowd *crowd, int64_t now_ns, int64_t alone_ns, double area_ns)
{
    if (clients_server_of(own_slot) == NOBODY)
        return alone_ns;
    struct sm_claim *claim = &machine->cards[crowd->card].sm_claims[own_slot];
    if (alone_ns <= 0) {
        claim->until_ns = min_i64(claim->until_ns, now_ns);
        crowd->claiming = false;
        return 0;
    }
    double capacity = sm_set_part_within(&(struct sm_set){0}, &crowd->sms, card_sms(crowd->card));
    alone_ns = max_i64(alone_ns, (int64_t)(area_ns / capacity));
    crowd->room = area_ns > 0 ? area_ns / (double)alone_ns : 0;
    crowd_look(crowd);
    int64_t shared_ns = (int64_t)((double)alone_ns / crowd_speed(crowd, now_ns));
    if (claim->until_ns + BRIDGED_NS < now_ns && !crowd->claiming)
        claim->from_ns = now_ns;
    for (int i = 0; i < SM_SET_WORDS; i++)
        claim->sms[i] = crowd->sms.words[i];
    claim->room = crowd->room;
    claim->until_ns = now_ns + shared_ns;
    crowd->claiming = true;
    return shared_ns;
}

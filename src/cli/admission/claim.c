#include "cli/admission/claim.h"

#include "base/clock.h"

#define FIRST_PAUSE_NS MILLISECOND_NS
#define LONGEST_PAUSE_NS (32 * MILLISECOND_NS)
/* Claims resolve in milliseconds or lapse, so only one that is renewed for ever lasts this long. */
#define PATIENCE_NS (5 * SECOND_NS)

static bool post(struct survey *survey, enum ticket_stage stage, uint64_t cards,
                 struct error *error)
{
    survey->ticket.body.stage = (uint8_t)stage;
    survey->ticket.body.claimed = cards;
    return ticket_post(&survey->ticket, survey->directory, TICKET_LIFE_NS, error);
}

/* A request that fits needs only to go on fitting. One that goes ahead regardless, or has no quota,
 * needs its card to stay the best, or racers would all crowd onto the same one. */
static bool survives_all_claims(const struct survey *survey, uint64_t cards)
{
    if (limits_have_quota(&survey->promisee.limits) && survey_try(survey, cards, RIVALS_ALL).fits)
        return true;
    struct placement best = survey_place(survey, RIVALS_ALL);
    return best.cards == cards && (best.fits || survey->oversubscribes);
}

/* Others pass over a claim that has lapsed, but never over a grant. So a grant that came late is
 * good if there is still room after it. */
static enum claim_result grant(struct survey *survey, uint64_t cards, struct error *error)
{
    if (!post(survey, TICKET_GRANTED, cards, error))
        return CLAIM_FAILED;
    if (clock_now_ns() < survey->ticket.body.lapses_ns || survey->oversubscribes)
        return CLAIM_WON;
    if (!survey_take(survey, error))
        return CLAIM_FAILED;
    return survey_try(survey, cards, RIVALS_ALL).fits ? CLAIM_WON : CLAIM_CONTESTED;
}

/* Posts the claim in *cards, or none, and looks once. CLAIM_CONTESTED means "again". */
static enum claim_result step(struct survey *survey, enum ticket_stage resting, uint64_t *cards,
                              struct error *error)
{
    uint64_t claimed = *cards;
    if (!post(survey, claimed ? TICKET_CLAIMING : resting, claimed, error) ||
        !survey_take(survey, error))
        return CLAIM_FAILED;
    struct placement settled = survey_place(survey, RIVALS_QUEUE);
    if (settled.held) {
        *cards = settled.cards;
        return CLAIM_WON;
    }
    if (!settled.fits && !survey->oversubscribes)
        return CLAIM_NO_ROOM;

    struct placement ours = survey_place(survey, RIVALS_EARLIER);
    *cards = ours.fits || survey->oversubscribes ? ours.cards : 0;
    if (!claimed || *cards != claimed || !survives_all_claims(survey, claimed))
        return CLAIM_CONTESTED;
    return grant(survey, claimed, error);
}

enum claim_result claim_room(struct survey *survey, uint64_t *won, struct error *error)
{
    enum ticket_stage resting = survey->ticket.body.stage;
    enum claim_result result = CLAIM_CONTESTED;
    int64_t paused_ns = 0; /* not by the clock, which also runs while we are stopped */
    int64_t pause_ns = FIRST_PAUSE_NS;
    /* Cards that are given can be claimed before the first look, which then is often the last. */
    *won = survey->gpus->automatic ? 0 : SURVEY_EVERY_CARD;
    for (int steps = 0; result == CLAIM_CONTESTED && paused_ns < PATIENCE_NS; steps++) {
        /* With no rival, it takes at most one step to find the room and one to win it. */
        if (steps >= 2) {
            clock_sleep_ns(pause_ns);
            paused_ns += pause_ns;
            pause_ns = min_i64(2 * pause_ns, LONGEST_PAUSE_NS);
        }
        result = step(survey, resting, won, error);
    }
    if (result == CLAIM_WON || result == CLAIM_FAILED)
        return result;
    return post(survey, resting, 0, error) ? result : CLAIM_FAILED;
}

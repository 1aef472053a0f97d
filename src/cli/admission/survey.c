#include "cli/admission/survey.h"

#include "base/log.h"
#include "ledger/occupancy.h"
#include "report/room.h"
#include "report/uuid.h"

#include <string.h>
#include <unistd.h>

_Static_assert((int)NVML_MOST_CARDS <= (int)TICKET_MOST_CARDS, "a ticket can name every card");

void survey_aim(struct survey *survey, const struct tenant_spec *promisee,
                const struct tenant_spec *guarantor)
{
    const struct gpu_choice *gpus = survey->gpus;
    struct ticket_body *body = &survey->ticket.body;
    survey->promisee = *promisee;
    memcpy(body->name, promisee->name, sizeof body->name);
    body->memory_bytes = promisee->limits.memory_bytes;
    body->memory_ppm = promisee->limits.memory_ppm;
    body->compute_ppm = promisee->limits.compute_ppm;
    body->priority = (uint8_t)promisee->limits.priority;
    memcpy(body->guarantor, guarantor->name, sizeof body->guarantor);
    body->guarantee_ppm = guarantor->limits.guarantee_ppm;
    body->grows = survey->increases != NULL;
    body->any_card = gpus->automatic;
    body->card_count = 0;

    bool some_hold_it = gpus->automatic && !gpus_too_small(gpus, &promisee->limits);
    for (size_t i = 0; i < gpus->count; i++) {
        const struct card *card = gpus->cards[i];
        if (card->usable_bytes && uuid_parse(card->uuid, &body->cards[body->card_count]) &&
            !(some_hold_it && body->memory_bytes > card->usable_bytes))
            survey->candidates[body->card_count++] = card;
    }
}

void survey_aim_sms(struct survey *survey, const struct tenant_spec *holder,
                    const struct split *splits)
{
    struct ticket_body *body = &survey->ticket.body;
    memcpy(body->sms_holder, holder->name, sizeof body->sms_holder);
    body->sms_count = holder->limits.sms_count;
    body->sms_ppm = holder->limits.sms_ppm;
    survey->splits = limits_have_sms(&holder->limits) ? splits : NULL;
}

static void warn_if_unreadable(const struct census *census)
{
    static bool warned;
    const char *cause = census->unreadable.text;
    if (cause[0] && !warned)
        log_line(LOG_WARN, "warning: a tenant's promises are not counted: %s", cause);
    warned |= cause[0] != '\0';
}

bool survey_take(struct survey *survey, struct error *error)
{
    survey->self = ticket_as_seen(&survey->ticket);
    if (!census_take(&survey->census, survey->directory, &survey->ticket, NULL, NULL, error))
        return false;
    warn_if_unreadable(&survey->census);
    if (!survey->measured)
        survey_measure(survey, &survey->gpus->machine);
    return true;
}

/* Indices can change while we wait, so cards are matched by UUID. */
void survey_measure(struct survey *survey, const struct card_list *reading)
{
    const struct card_list *machine = &survey->gpus->machine;
    survey->measured = true;
    for (size_t i = 0; i < machine->count; i++) {
        for (size_t j = 0; j < reading->count; j++) {
            struct room room;
            if (strcmp(reading->cards[j].uuid, machine->cards[i].uuid) == 0 &&
                room_of_card(&room, &survey->census, &reading->cards[j]))
                survey->outside_bytes[i] = room.outside_bytes;
        }
    }
}

static bool stands_in_the_way(const struct survey *survey, const struct ticket_view *ticket,
                              const struct gpu_uuid *uuid, enum rivals rivals)
{
    if (rivals == RIVALS_NONE || !ticket_is_for(&ticket->body, uuid))
        return false;
    bool earlier = ticket_precedes(ticket, &survey->self);
    if (ticket->body.stage == TICKET_WAITING)
        return survey->queues && earlier;
    return rivals == RIVALS_ALL || (rivals == RIVALS_EARLIER && earlier);
}

/* A ticket asks for three promises, which can be to different tenants. */
enum promise {
    PROMISE_QUOTA,
    PROMISE_GUARANTEE,
    PROMISE_SMS
};

static const char *holder_of(const struct ticket_body *body, enum promise promise)
{
    if (promise == PROMISE_SMS)
        return body->sms_holder;
    return promise == PROMISE_QUOTA ? body->name : body->guarantor;
}

static bool same_holder(const struct ticket_view *a, const struct ticket_view *b,
                        enum promise promise)
{
    return a->uid == b->uid &&
           strcmp(holder_of(&a->body, promise), holder_of(&b->body, promise)) == 0;
}

static bool has_promise(const struct holding *holding, enum promise promise)
{
    const struct limits *limits = &holding->spec.limits;
    if (promise == PROMISE_SMS)
        return limits_have_sms(limits);
    return promise == PROMISE_QUOTA ? limits_have_quota(limits) : limits->guarantee_ppm != 0;
}

/* Several runs may ask for one tenant, and it gets each promise once. A tenant that grows is
 * counted in full beside what it has, which at worst makes one of us look again. */
static bool is_rival(const struct survey *survey, size_t ticket, const struct gpu_uuid *uuid,
                     enum rivals rivals, enum promise promise)
{
    const struct ticket_view *tickets = survey->census.tickets;
    const struct ticket_view *rival = &tickets[ticket];
    if (!stands_in_the_way(survey, rival, uuid, rivals))
        return false;
    if (rival->body.grows)
        return true;
    const struct holding *holding =
        census_find(&survey->census, rival->uid, holder_of(&rival->body, promise), uuid);
    if (same_holder(rival, &survey->self, promise) ||
        (holding && (!holding->unrecorded || has_promise(holding, promise))))
        return false;
    for (size_t i = 0; i < ticket; i++) {
        if (same_holder(&tickets[i], rival, promise) && !tickets[i].body.grows &&
            stands_in_the_way(survey, &tickets[i], uuid, rivals))
            return false;
    }
    return true;
}

/* Also on the MIG instances that share the GPU's memory. */
static bool is_quota_rival(const struct survey *survey, size_t ticket, const struct card *card,
                           enum rivals rivals)
{
    for (size_t i = 0; i <= card->sharer_count; i++) {
        struct gpu_uuid uuid = i ? uuid_of_sharer(card, i - 1) : uuid_of_card(card);
        if (is_rival(survey, ticket, &uuid, rivals, PROMISE_QUOTA))
            return true;
    }
    return false;
}

static bool is_guarantee_rival(const struct survey *survey, size_t ticket,
                               const struct gpu_uuid *uuid, enum rivals rivals)
{
    return survey->census.tickets[ticket].body.guarantee_ppm &&
           is_rival(survey, ticket, uuid, rivals, PROMISE_GUARANTEE);
}

static bool is_sms_rival(const struct survey *survey, size_t ticket, const struct gpu_uuid *uuid,
                         enum rivals rivals)
{
    struct limits limits = ticket_limits(&survey->census.tickets[ticket].body);
    return limits_have_sms(&limits) && is_rival(survey, ticket, uuid, rivals, PROMISE_SMS);
}

size_t survey_count_rivals(const struct survey *survey, const struct card *card, enum rivals rivals)
{
    struct gpu_uuid uuid = uuid_of_card(card);
    size_t count = 0;
    for (size_t i = 0; i < survey->census.ticket_count; i++)
        count += is_quota_rival(survey, i, card, rivals) ||
                 is_guarantee_rival(survey, i, &uuid, rivals) ||
                 is_sms_rival(survey, i, &uuid, rivals);
    return count;
}

static bool holds(const struct survey *survey, const struct card *card, enum promise promise)
{
    struct gpu_uuid uuid = uuid_of_card(card);
    const struct holding *holding =
        census_find(&survey->census, geteuid(), holder_of(&survey->ticket.body, promise), &uuid);
    return holding && !holding->unrecorded;
}

static bool holds_all(const struct survey *survey, const struct card *card)
{
    return !survey->increases && holds(survey, card, PROMISE_QUOTA) &&
           (!survey->ticket.body.guarantee_ppm || holds(survey, card, PROMISE_GUARANTEE)) &&
           (!survey->splits || holds(survey, card, PROMISE_SMS));
}

/* A quota that was given for a larger card takes all of this one. */
static uint64_t quota_on(const struct limits *limits, const struct card *card)
{
    return min_u64(limits_quota_bytes(limits, card->usable_bytes), card->usable_bytes);
}

static struct increase increase_on(const struct survey *survey, const struct card *card)
{
    if (survey->increases)
        return survey->increases[card->place];
    struct increase increase = {0};
    if (!holds(survey, card, PROMISE_QUOTA))
        increase.bytes = quota_on(&survey->promisee.limits, card);
    if (!holds(survey, card, PROMISE_GUARANTEE))
        increase.guarantee_ppm = survey->ticket.body.guarantee_ppm;
    return increase;
}

static void offer_groups(struct offer *offer, const struct survey *survey, const struct card *card,
                         enum rivals rivals)
{
    const struct split *split = &survey->splits[card->place];
    struct gpu_uuid uuid = uuid_of_card(card);
    struct limits own = ticket_limits(&survey->ticket.body);
    offer->groups = holds(survey, card, PROMISE_SMS) ? 0 : groups_needed(&own, split);
    offer->free_groups = occupancy_free(&survey->census, &uuid, split);
    for (size_t i = 0; i < survey->census.ticket_count; i++) {
        struct limits limits = ticket_limits(&survey->census.tickets[i].body);
        if (is_sms_rival(survey, i, &uuid, rivals))
            offer->free_groups =
                (unsigned)excess_u64(offer->free_groups, groups_needed(&limits, split));
    }
}

struct offer survey_offer(const struct survey *survey, const struct card *card, enum rivals rivals)
{
    struct gpu_uuid uuid = uuid_of_card(card);
    struct increase increase = increase_on(survey, card);
    struct offer offer = {.room = room_promised_on(&survey->census, card),
                          .quota_bytes = increase.bytes,
                          .guarantee_ppm = increase.guarantee_ppm};
    offer.room.outside_bytes =
        excess_u64(survey->outside_bytes[card->place], increase.absorbed_bytes);
    for (size_t i = 0; i < survey->census.ticket_count; i++) {
        struct limits limits = ticket_limits(&survey->census.tickets[i].body);
        if (is_quota_rival(survey, i, card, rivals))
            room_add(&offer.room, quota_on(&limits, card), 0);
        if (is_guarantee_rival(survey, i, &uuid, rivals))
            offer.room.guaranteed_ppm += limits.guarantee_ppm;
    }
    if (survey->splits)
        offer_groups(&offer, survey, card, rivals);
    return offer;
}

static bool is_tighter(const struct offer *a, const struct offer *b)
{
    if (offer_memory_fits(a) != offer_memory_fits(b))
        return !offer_memory_fits(a);
    if (offer_guarantee_fits(a) != offer_guarantee_fits(b))
        return !offer_guarantee_fits(a);
    if (offer_sms_fit(a) != offer_sms_fit(b))
        return !offer_sms_fit(a);
    if (!offer_sms_fit(a) && a->free_groups != b->free_groups)
        return a->free_groups < b->free_groups;
    if (offer_memory_fits(a) && !offer_guarantee_fits(a))
        return room_left_ppm(&a->room) < room_left_ppm(&b->room);
    return room_left_bytes(&a->room) < room_left_bytes(&b->room);
}

struct placement survey_try(const struct survey *survey, uint64_t cards, enum rivals rivals)
{
    struct placement placement = {.cards = cards, .fits = true, .held = true};
    struct offer tightest = {0};
    for (size_t i = 0; i < survey->ticket.body.card_count; i++) {
        const struct card *card = survey->candidates[i];
        if (!((cards >> i) & 1) || holds_all(survey, card))
            continue;
        struct offer offer = survey_offer(survey, card, rivals);
        placement.held = false;
        placement.fits &= offer_fits(&offer);
        if (!placement.tightest || is_tighter(&offer, &tightest)) {
            placement.tightest = card;
            tightest = offer;
        }
    }
    return placement;
}

/* Whether another run for the same tenant is ahead of us in claiming the card. */
static bool is_claimed_for_us(const struct survey *survey, size_t candidate)
{
    for (size_t i = 0; i < survey->census.ticket_count; i++) {
        const struct ticket_view *ticket = &survey->census.tickets[i];
        bool leads =
            ticket->body.stage == TICKET_GRANTED ||
            (ticket->body.stage == TICKET_CLAIMING && ticket_precedes(ticket, &survey->self));
        if (leads && ticket_is_ours(ticket, survey->promisee.name) &&
            ticket_is_for(&ticket->body, &survey->ticket.body.cards[candidate]))
            return true;
    }
    return false;
}

/* A tenant stays on a card that it has, or is about to have. One that is nested in a tenant with a
 * quota, a guarantee or SMs stays with that, unless its own promise has no room there. */
static size_t pick(const struct survey *survey, enum rivals rivals)
{
    struct offer offers[NVML_MOST_CARDS];
    const struct ticket_body *body = &survey->ticket.body;
    for (size_t i = 0; i < body->card_count; i++) {
        if (holds_all(survey, survey->candidates[i]))
            return i;
    }
    for (size_t i = 0; i < body->card_count; i++) {
        const struct card *card = survey->candidates[i];
        offers[i] = survey_offer(survey, card, rivals);
        bool at_home = holds(survey, card, PROMISE_QUOTA) ||
                       (body->guarantee_ppm && holds(survey, card, PROMISE_GUARANTEE)) ||
                       (survey->splits && holds(survey, card, PROMISE_SMS));
        if (at_home && offer_fits(&offers[i]))
            return i;
    }
    for (size_t i = 0; rivals >= RIVALS_EARLIER && i < body->card_count; i++) {
        if (is_claimed_for_us(survey, i))
            return i;
    }
    return offer_best(offers, body->card_count);
}

struct placement survey_place(const struct survey *survey, enum rivals rivals)
{
    uint64_t cards =
        survey->gpus->automatic ? UINT64_C(1) << pick(survey, rivals) : SURVEY_EVERY_CARD;
    return survey_try(survey, cards, rivals);
}

bool survey_fits_on_paper(const struct survey *survey)
{
    struct survey paper = *survey;
    memset(paper.outside_bytes, 0, sizeof paper.outside_bytes);
    return survey_place(&paper, RIVALS_QUEUE).fits;
}

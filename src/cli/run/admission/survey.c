#include "cli/run/admission/survey.h"

#include "report/room.h"
#include "report/uuid.h"

#include <string.h>
#include <unistd.h>

_Static_assert((int)NVML_MOST_CARDS <= (int)TICKET_MOST_CARDS, "a ticket can name every card");

void survey_aim(struct survey *survey, const struct tenant_spec *promisee)
{
    const struct gpu_choice *gpus = survey->gpus;
    struct ticket_body *body = &survey->ticket.body;
    survey->promisee = *promisee;
    memcpy(body->name, promisee->name, sizeof body->name);
    body->memory_bytes = promisee->limits.memory_bytes;
    body->memory_ppm = promisee->limits.memory_ppm;
    body->compute_ppm = promisee->limits.compute_ppm;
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

bool survey_take(struct survey *survey, struct error *error)
{
    survey->self = ticket_as_seen(&survey->ticket);
    if (!census_take(&survey->census, survey->directory, &survey->ticket, NULL, NULL, error))
        return false;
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

/* Several runs may ask for one tenant, and it is promised its quota once. */
bool survey_is_rival(const struct survey *survey, size_t ticket, const struct gpu_uuid *uuid,
                     enum rivals rivals)
{
    const struct ticket_view *tickets = survey->census.tickets;
    const struct ticket_view *rival = &tickets[ticket];
    if (!stands_in_the_way(survey, rival, uuid, rivals) ||
        ticket_is_ours(rival, survey->promisee.name) ||
        census_find(&survey->census, rival->uid, rival->body.name, uuid))
        return false;
    for (size_t i = 0; i < ticket; i++) {
        if (tickets[i].uid == rival->uid && strcmp(tickets[i].body.name, rival->body.name) == 0 &&
            stands_in_the_way(survey, &tickets[i], uuid, rivals))
            return false;
    }
    return true;
}

static bool holds(const struct survey *survey, const struct card *card)
{
    struct gpu_uuid uuid = uuid_of_card(card);
    return census_find(&survey->census, geteuid(), survey->promisee.name, &uuid) != NULL;
}

/* A quota that was given for a larger card takes all of this one. */
static uint64_t quota_on(const struct limits *limits, const struct card *card)
{
    return min_u64(limits_quota_bytes(limits, card->usable_bytes), card->usable_bytes);
}

struct offer survey_offer(const struct survey *survey, const struct card *card, enum rivals rivals)
{
    struct gpu_uuid uuid = uuid_of_card(card);
    struct offer offer = {census_room(&survey->census, &uuid, card->usable_bytes),
                          holds(survey, card) ? 0 : quota_on(&survey->promisee.limits, card)};
    offer.room.outside_bytes = survey->outside_bytes[card->index];
    for (size_t i = 0; i < survey->census.ticket_count; i++) {
        struct limits limits = ticket_limits(&survey->census.tickets[i].body);
        if (survey_is_rival(survey, i, &uuid, rivals))
            room_add(&offer.room, quota_on(&limits, card), 0);
    }
    return offer;
}

struct placement survey_try(const struct survey *survey, uint64_t cards, enum rivals rivals)
{
    struct placement placement = {.cards = cards, .fits = true, .held = true};
    uint64_t least_bytes = 0;
    for (size_t i = 0; i < survey->ticket.body.card_count; i++) {
        const struct card *card = survey->candidates[i];
        if (!((cards >> i) & 1) || holds(survey, card))
            continue;
        struct offer offer = survey_offer(survey, card, rivals);
        placement.held = false;
        placement.fits &= offer_fits(&offer);
        if (!placement.tightest || room_left_bytes(&offer.room) < least_bytes) {
            placement.tightest = card;
            least_bytes = room_left_bytes(&offer.room);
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

/* A tenant stays on a card that it has, or is about to have. */
static size_t pick(const struct survey *survey, enum rivals rivals)
{
    struct offer offers[NVML_MOST_CARDS];
    size_t count = survey->ticket.body.card_count;
    for (size_t i = 0; i < count; i++) {
        if (holds(survey, survey->candidates[i]))
            return i;
    }
    for (size_t i = 0; i < count; i++) {
        if (rivals >= RIVALS_EARLIER && is_claimed_for_us(survey, i))
            return i;
        offers[i] = survey_offer(survey, survey->candidates[i], rivals);
    }
    return offer_best(offers, count);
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

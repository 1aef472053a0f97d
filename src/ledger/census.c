#include "ledger/census.h"

#include <stdlib.h>
#include <string.h>

struct collector {
    struct census *census;
    ledger_visitor visit;
    void *data;
};

static void add_ticket(const struct ticket_view *view, void *data)
{
    struct census *census = data;
    struct ticket_view *grown =
        realloc(census->tickets, (census->ticket_count + 1) * sizeof *grown);
    census->out_of_memory |= !grown;
    if (!grown)
        return;
    census->tickets = grown;
    grown[census->ticket_count++] = *view;
}

void census_add(struct census *census, const struct holding *holding)
{
    struct holding *grown = realloc(census->holdings, (census->holding_count + 1) * sizeof *grown);
    census->out_of_memory |= !grown;
    if (!grown)
        return;
    census->holdings = grown;
    grown[census->holding_count++] = *holding;
}

static void add_record(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    const struct collector *collector = data;
    for (size_t i = 0; view && i < view->gpu_count; i++) {
        struct tenant_spec spec = view->spec;
        spec.limits = view->gpus[i].limits;
        census_add(collector->census, &(struct holding){.spec = spec,
                                                        .uid = view->uid,
                                                        .uuid = view->gpus[i].uuid,
                                                        .is_instance = view->gpus[i].is_instance,
                                                        .card_bytes = view->gpus[i].card_bytes,
                                                        .charged_bytes = view->gpus[i].memory_bytes,
                                                        .partition = view->gpus[i].partition,
                                                        .claiming = view->gpus[i].claiming});
    }
    if (!view && !collector->census->unreadable.text[0])
        collector->census->unreadable = *unreadable;
    if (collector->visit)
        collector->visit(view, unreadable, collector->data);
}

/* The holding's index, or the count of holdings if there is none. */
static size_t index_of(const struct census *census, uint32_t uid, const char *name,
                       const struct gpu_uuid *uuid)
{
    size_t i = 0;
    for (; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        if (holding->uid == uid && gpu_uuid_equal(&holding->uuid, uuid) &&
            strcmp(holding->spec.name, name) == 0)
            break;
    }
    return i;
}

/* The record may have got the card by now, and then the promise counts once. */
static void add_unrecorded(struct census *census, uint32_t uid, const char *name,
                           const struct gpu_uuid *uuid, struct limits limits)
{
    size_t i = index_of(census, uid, name, uuid);
    if (i == census->holding_count) {
        struct holding holding = {.uid = uid, .uuid = *uuid, .unrecorded = true};
        memcpy(holding.spec.name, name, sizeof holding.spec.name);
        census_add(census, &holding);
    }
    if (i == census->holding_count || !census->holdings[i].unrecorded)
        return;
    struct limits *held = &census->holdings[i].spec.limits;
    if (limits_have_quota(&limits)) {
        held->memory_bytes = limits.memory_bytes;
        held->memory_ppm = limits.memory_ppm;
    }
    if (limits.guarantee_ppm)
        held->guarantee_ppm = limits.guarantee_ppm;
    if (limits_have_sms(&limits)) {
        held->sms_count = limits.sms_count;
        held->sms_ppm = limits.sms_ppm;
    }
}

static void add_arrival(struct census *census, const struct ticket_view *ticket,
                        const struct gpu_uuid *uuid, const struct ticket *own)
{
    const struct ticket_body *body = &ticket->body;
    struct limits quota = {.memory_bytes = body->memory_bytes, .memory_ppm = body->memory_ppm};
    struct limits guarantee = {.guarantee_ppm = body->guarantee_ppm};
    struct limits sms = {.sms_count = body->sms_count, .sms_ppm = body->sms_ppm};
    if (!(own && ticket_is_ours(ticket, own->body.name)))
        add_unrecorded(census, ticket->uid, body->name, uuid, quota);
    if (body->guarantee_ppm && !(own && ticket_guarantee_is_ours(ticket, own->body.guarantor)))
        add_unrecorded(census, ticket->uid, body->guarantor, uuid, guarantee);
    if (limits_have_sms(&sms) && !(own && ticket_sms_are_ours(ticket, own->body.sms_holder)))
        add_unrecorded(census, ticket->uid, body->sms_holder, uuid, sms);
}

static void add_growth(struct census *census, const struct ticket_view *ticket,
                       const struct gpu_uuid *uuid)
{
    size_t i = index_of(census, ticket->uid, ticket->body.name, uuid);
    if (i == census->holding_count)
        return;
    census->holdings[i].granted_bytes = ticket->body.memory_bytes;
    census->holdings[i].granted_ppm = ticket->body.guarantee_ppm;
}

static void add_grant(struct census *census, const struct ticket_view *ticket,
                      const struct ticket *own)
{
    const struct ticket_body *body = &ticket->body;
    for (size_t i = 0; i < body->card_count; i++) {
        if (!((body->claimed >> i) & 1))
            continue;
        if (body->grows)
            add_growth(census, ticket, &body->cards[i]);
        else
            add_arrival(census, ticket, &body->cards[i], own);
    }
}

size_t census_list_outer(const struct census *census, const struct holding *holding,
                         size_t outer[LEDGER_MOST_LEVELS])
{
    for (size_t level = 0; level < LEDGER_MOST_LEVELS; level++) {
        if (!holding->spec.parent[0])
            return level;
        outer[level] = index_of(census, holding->uid, holding->spec.parent, &holding->uuid);
        if (outer[level] == census->holding_count)
            return level;
        holding = &census->holdings[outer[level]];
    }
    return 0;
}

static void place_in_family(struct census *census, struct holding *holding)
{
    size_t outer[LEDGER_MOST_LEVELS];
    size_t levels = census_list_outer(census, holding, outer);
    bool outer_evicted = false;
    holding->covered = holding->guarantee_covered = false;
    for (size_t level = 0; level < levels; level++) {
        const struct holding *parent = &census->holdings[outer[level]];
        outer_evicted |= parent->spec.run_state == RUN_EVICTED;
        holding->covered |= limits_have_quota(&parent->spec.limits) || parent->granted_bytes;
        holding->guarantee_covered |= parent->spec.limits.guarantee_ppm || parent->granted_ppm;
    }
    holding->evicted = outer_evicted || holding->spec.run_state == RUN_EVICTED;
    if (holding->evicted)
        holding->used_bytes = 0;

    /* Its parents are still charged for what it has moved off the card. */
    for (size_t level = 0; holding->evicted && !outer_evicted && level < levels; level++) {
        struct holding *parent = &census->holdings[outer[level]];
        parent->used_bytes = excess_u64(parent->used_bytes, holding->charged_bytes);
    }
}

static void place_in_families(struct census *census)
{
    for (size_t i = 0; i < census->holding_count; i++)
        census->holdings[i].used_bytes = census->holdings[i].charged_bytes;
    for (size_t i = 0; i < census->holding_count; i++)
        place_in_family(census, &census->holdings[i]);
}

static int compare_tickets(const void *a, const void *b)
{
    return ticket_precedes(b, a) - ticket_precedes(a, b);
}

bool census_take(struct census *census, const char *directory, const struct ticket *own,
                 ledger_visitor visit, void *data, struct error *error)
{
    struct collector collector = {census, visit, data};
    census_free(census);
    /* A promise enters its record before its ticket goes, so in this order none is missed. */
    if (!ticket_visit(directory, own, add_ticket, census, error) ||
        !(visit ? ledger_visit : ledger_visit_accounts)(directory, add_record, &collector, error))
        return false;

    size_t asking = 0;
    for (size_t i = 0; i < census->ticket_count; i++) {
        const struct ticket_view *ticket = &census->tickets[i];
        bool granted = ticket->body.stage == TICKET_GRANTED;
        if (granted)
            add_grant(census, ticket, own);
        if (!granted || (own && !ticket->body.grows && ticket_is_ours(ticket, own->body.name)))
            census->tickets[asking++] = *ticket;
    }
    census->ticket_count = asking;
    if (asking > 1)
        qsort(census->tickets, asking, sizeof *census->tickets, compare_tickets);
    place_in_families(census);
    return !census->out_of_memory || fail(error, "out of memory while listing tenants");
}

void census_free(struct census *census)
{
    free(census->holdings);
    free(census->tickets);
    *census = (struct census){0};
}

bool census_copy(struct census *copy, const struct census *census, struct error *error)
{
    for (size_t i = 0; i < census->holding_count; i++)
        census_add(copy, &census->holdings[i]);
    return !copy->out_of_memory || fail(error, "out of memory while listing tenants");
}

void census_suppose(struct census *census, uint32_t uid, const struct tenant_spec *spec)
{
    for (size_t i = 0; i < census->holding_count; i++) {
        struct holding *holding = &census->holdings[i];
        if (holding->uid == uid && strcmp(holding->spec.name, spec->name) == 0)
            holding->spec = *spec;
    }
    place_in_families(census);
}

/* Every percentage is taken of the same total, so that shares which add up to 100% fit. CUDA's own
 * total may be a little larger, and a tenant that fills its share of that has not overrun it. */
static void count_memory(struct room *room, const struct holding *holding)
{
    if (holding->evicted) {
        if (holding->granted_bytes)
            room_add(room, holding->granted_bytes, 0);
        return;
    }
    const struct limits *limits = &holding->spec.limits;
    uint64_t quota_bytes =
        max_u64(limits_quota_bytes(limits, room->usable_bytes), holding->granted_bytes);
    bool overran = holding->used_bytes > limits_quota_bytes(limits, holding->card_bytes);
    room_add(room, quota_bytes,
             overran ? holding->used_bytes : min_u64(holding->used_bytes, quota_bytes));
}

static void count_holding(struct room *room, const struct holding *holding)
{
    if (!holding->covered)
        count_memory(room, holding);
    if (!holding->guarantee_covered)
        room->guaranteed_ppm += max_u64(holding->evicted ? 0 : holding->spec.limits.guarantee_ppm,
                                        holding->granted_ppm);
}

struct room census_room(const struct census *census, const struct gpu_uuid *uuid,
                        uint64_t usable_bytes)
{
    struct room room = {.usable_bytes = usable_bytes};
    for (size_t i = 0; i < census->holding_count; i++) {
        if (gpu_uuid_equal(&census->holdings[i].uuid, uuid))
            count_holding(&room, &census->holdings[i]);
    }
    return room;
}

uint64_t census_guaranteed_ppm(const struct census *census, const struct gpu_uuid *uuid)
{
    return census_room(census, uuid, 0).guaranteed_ppm;
}

struct room census_family_room(const struct census *census, const struct holding *head,
                               uint64_t usable_bytes)
{
    struct room room = holding_room(head, usable_bytes);
    for (size_t i = 0; i < census->holding_count; i++) {
        size_t outer[LEDGER_MOST_LEVELS];
        size_t levels = census_list_outer(census, &census->holdings[i], outer);
        for (size_t level = 0; level < levels; level++) {
            if (&census->holdings[outer[level]] == head)
                count_holding(&room, &census->holdings[i]);
        }
    }
    return room;
}

static bool has_own_guarantee(const struct holding *holding)
{
    return holding->spec.limits.guarantee_ppm && !(holding->spec.inherited & INHERITED_GUARANTEE);
}

const struct holding *census_sponsor(const struct census *census, const struct holding *holding)
{
    size_t outer[LEDGER_MOST_LEVELS];
    size_t levels = has_own_guarantee(holding) ? census_list_outer(census, holding, outer) : 0;
    for (size_t level = 0; level < levels; level++) {
        if (has_own_guarantee(&census->holdings[outer[level]]))
            return &census->holdings[outer[level]];
    }
    return NULL;
}

uint64_t census_sponsored_ppm(const struct census *census, const struct holding *sponsor)
{
    uint64_t ppm = 0;
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        if (!holding->evicted && census_sponsor(census, holding) == sponsor)
            ppm += holding->spec.limits.guarantee_ppm;
    }
    return ppm;
}

struct room holding_room(const struct holding *holding, uint64_t usable_bytes)
{
    struct room room = {.usable_bytes = usable_bytes};
    count_holding(&room, holding);
    return room;
}

const struct holding *census_find(const struct census *census, uint32_t uid, const char *name,
                                  const struct gpu_uuid *uuid)
{
    size_t i = index_of(census, uid, name, uuid);
    return i < census->holding_count ? &census->holdings[i] : NULL;
}

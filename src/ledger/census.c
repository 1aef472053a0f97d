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

static void add_holding(struct census *census, const struct holding *holding)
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
        add_holding(collector->census, &(struct holding){.spec = view->spec,
                                                         .uid = view->uid,
                                                         .uuid = view->gpus[i].uuid,
                                                         .card_bytes = view->gpus[i].card_bytes,
                                                         .used_bytes = view->gpus[i].memory_bytes});
    }
    if (collector->visit)
        collector->visit(view, unreadable, collector->data);
}

/* The record may have got the card by now, and then the promise counts once. */
static void add_grant(struct census *census, const struct ticket_view *ticket)
{
    const struct ticket_body *body = &ticket->body;
    struct holding holding = {.spec.limits = ticket_limits(body), .uid = ticket->uid};
    memcpy(holding.spec.name, body->name, sizeof holding.spec.name);
    for (size_t i = 0; i < body->card_count; i++) {
        holding.uuid = body->cards[i];
        if (((body->claimed >> i) & 1) &&
            !census_find(census, holding.uid, holding.spec.name, &holding.uuid))
            add_holding(census, &holding);
    }
}

/* A chain of parents that does not end is damage, and excuses nobody. */
static bool is_covered(const struct census *census, const struct holding *holding)
{
    bool covered = false;
    for (int level = 0; level < LEDGER_MOST_LEVELS; level++) {
        const char *parent = holding->spec.parent;
        holding = parent[0] ? census_find(census, holding->uid, parent, &holding->uuid) : NULL;
        if (!holding)
            return covered;
        covered |= limits_have_quota(&holding->spec.limits);
    }
    return false;
}

static int compare_tickets(const void *a, const void *b)
{
    return ticket_precedes(b, a) - ticket_precedes(a, b);
}

bool census_take(struct census *census, const char *directory, const struct ticket *own,
                 ledger_visitor visit, void *data, struct error *error)
{
    census_free(census);
    /* A promise enters its record before its ticket goes, so in this order none is missed. */
    if (!ticket_visit(directory, own, add_ticket, census, error) ||
        !ledger_visit(directory, add_record, &(struct collector){census, visit, data}, error))
        return false;

    size_t asking = 0;
    for (size_t i = 0; i < census->ticket_count; i++) {
        const struct ticket_view *ticket = &census->tickets[i];
        if (ticket->body.stage == TICKET_GRANTED &&
            !(own && ticket_is_ours(ticket, own->body.name)))
            add_grant(census, ticket);
        else
            census->tickets[asking++] = *ticket;
    }
    census->ticket_count = asking;
    if (asking > 1)
        qsort(census->tickets, asking, sizeof *census->tickets, compare_tickets);
    for (size_t i = 0; i < census->holding_count; i++)
        census->holdings[i].covered = is_covered(census, &census->holdings[i]);
    return !census->out_of_memory || fail(error, "out of memory while listing tenants");
}

void census_free(struct census *census)
{
    free(census->holdings);
    free(census->tickets);
    *census = (struct census){0};
}

/* Every percentage is taken of the same total, so that shares which add up to 100% fit. CUDA's own
 * total may be a little larger, and a tenant that fills its share of that has not overrun it. */
static void count_holding(struct room *room, const struct holding *holding)
{
    if (holding->covered)
        return;
    const struct limits *limits = &holding->spec.limits;
    uint64_t quota_bytes = limits_quota_bytes(limits, room->usable_bytes);
    bool overran = holding->used_bytes > limits_quota_bytes(limits, holding->card_bytes);
    room_add(room, quota_bytes,
             overran ? holding->used_bytes : min_u64(holding->used_bytes, quota_bytes));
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

struct room holding_room(const struct holding *holding, uint64_t usable_bytes)
{
    struct room room = {.usable_bytes = usable_bytes};
    count_holding(&room, holding);
    return room;
}

const struct holding *census_find(const struct census *census, uint32_t uid, const char *name,
                                  const struct gpu_uuid *uuid)
{
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        if (holding->uid == uid && gpu_uuid_equal(&holding->uuid, uuid) &&
            strcmp(holding->spec.name, name) == 0)
            return holding;
    }
    return NULL;
}

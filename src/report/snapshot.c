#include "report/snapshot.h"

#include "base/clock.h"
#include "base/log.h"
#include "ledger/board.h"
#include "ledger/census.h"
#include "ledger/directory.h"
#include "report/collect.h"
#include "report/overbooking.h"
#include "report/partitions.h"
#include "report/room.h"
#include "report/states.h"
#include "report/tenant_rows.h"
#include "report/unmanaged.h"
#include "report/uuid.h"

#include <stdlib.h>
#include <strings.h>

static void visit_quietly(const struct tenant_view *view, const struct error *unreadable,
                          void *data)
{
    struct snapshot *snapshot = data;
    if (unreadable)
        snapshot->lacks_a_tenant = true;
    else if (!tenant_rows_add(&snapshot->tenants, &snapshot->tenant_count, snapshot, view))
        snapshot->out_of_memory = true;
}

static void visit(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    struct error heedless;
    if (unreadable)
        log_line(LOG_WARN, "warning: a tenant is left out: %s", unreadable->text);
    else if (!tenant_is_heeded(view, &heedless))
        log_line(LOG_WARN, "warning: %s", heedless.text);
    visit_quietly(view, unreadable, data);
}

void snapshot_begin(struct snapshot *snapshot, const struct card_list *cards)
{
    *snapshot = (struct snapshot){.gpu_count = cards->count, .taken_ns = clock_now_ns()};
    for (size_t i = 0; i < cards->count; i++) {
        const struct card *card = &cards->cards[i];
        snapshot->gpus[i] = (struct gpu_row){
            .index = card->index,
            .mig = card->mig,
            .has_instances = card_has_instances(cards, card),
            .instance = card->instance,
            .uuid = label_of(card->uuid, sizeof card->uuid),
            .name = label_of(card->name, sizeof card->name),
            .total_bytes = unless_zero(card->total_bytes),
            .used_bytes = known_if(card->total_bytes != 0, card->used_bytes),
            .usable_bytes = unless_zero(card->usable_bytes),
            .why_unmanaged_unknown = "they were not looked for",
        };
    }
}

static void describe_room(struct gpu_row *gpu, const struct room *room)
{
    gpu->promised_bytes = known_if(true, room->promised_bytes);
    gpu->outside_bytes = known_if(true, room->outside_bytes);
    gpu->left_bytes = known_if(true, room_left_bytes(room));
    gpu->excess_bytes = known_if(true, room_excess_bytes(room));
    gpu->taken_bytes = known_if(true, room_taken_bytes(room));
}

static void add_waiter(struct snapshot *snapshot, const struct ticket_view *ticket,
                       const struct card *card)
{
    struct waiter_row *rows =
        realloc(snapshot->waiters, (snapshot->waiter_count + 1) * sizeof *rows);
    snapshot->out_of_memory |= !rows;
    if (!rows)
        return;
    const struct ticket_body *body = &ticket->body;
    struct limits limits = ticket_limits(body);
    int64_t now_ns = clock_now_ns();
    snapshot->waiters = rows;
    rows[snapshot->waiter_count++] = (struct waiter_row){
        .name = label_of(body->name, sizeof body->name),
        .user = label_of_user_name(ticket->uid),
        .uid = ticket->uid,
        .pid = body->pid,
        .gpu_place = card->place,
        .any_gpu = body->any_card,
        .limit_bytes = unless_zero(limits_quota_bytes(&limits, card->usable_bytes)),
        .memory_ppm = unless_zero(limits.memory_ppm),
        .guarantee_ppm = unless_zero(limits.guarantee_ppm),
        .asked_sms = unless_zero(limits.sms_count),
        .asked_sms_ppm = unless_zero(limits.sms_ppm),
        .waited_ns = known_if(body->arrived_ns >= 0 && body->arrived_ns <= now_ns,
                              (uint64_t)now_ns - (uint64_t)body->arrived_ns),
    };
}

/* NVML was read between the two censuses. Memory that either of them accounts for is a tenant's. */
static void describe_promises(struct snapshot *snapshot, const struct census *before,
                              const struct census *census, const struct card *card)
{
    struct room room;
    struct room earlier;
    struct gpu_uuid uuid;
    if (room_of_card(&room, census, card) && room_of_card(&earlier, before, card)) {
        room.outside_bytes = min_u64(room.outside_bytes, earlier.outside_bytes);
        describe_room(&snapshot->gpus[card->place], &room);
    }
    if (!uuid_parse(card->uuid, &uuid))
        return;
    snapshot->gpus[card->place].guaranteed_ppm =
        known_if(true, census_guaranteed_ppm(census, &uuid));
    for (size_t i = 0; i < census->ticket_count; i++) {
        const struct ticket_view *ticket = &census->tickets[i];
        if (ticket->body.stage == TICKET_WAITING && ticket_is_for(&ticket->body, &uuid))
            add_waiter(snapshot, ticket, card);
    }
}

static void visit_ceiling(const struct tenant_view *view, const struct error *unreadable,
                          void *data)
{
    struct snapshot *snapshot = data;
    if (!unreadable && view->gpu_count && view->spec.role == ROLE_CEILING &&
        !tenant_rows_add(&snapshot->ceilings, &snapshot->ceiling_count, snapshot, view))
        snapshot->out_of_memory = true;
}

void snapshot_add_ceilings(struct snapshot *snapshot, const char *directory)
{
    struct error ignored; /* whoever reads the tenants meets it too */
    ledger_visit_ceilings(directory, visit_ceiling, snapshot, &ignored);
    tenant_rows_sort(snapshot->ceilings, snapshot->ceiling_count);
}

bool snapshot_finish(struct snapshot *snapshot, struct error *error)
{
    if (snapshot->out_of_memory)
        return fail(error, "out of memory while listing tenants");
    tenant_rows_sort(snapshot->tenants, snapshot->tenant_count);
    tenant_rows_sort(snapshot->ended, snapshot->ended_count);
    states_apply(snapshot);
    partitions_apply(snapshot);
    return true;
}

struct source {
    const char *directory;        /* empty for none */
    bool warns;                   /* of troubles, on stderr */
    struct sensors *sensors;      /* NULL to start and stop NVML, and read no sensors */
    struct sensor_report *report; /* room for `sensors` to read into */
};

static bool list_cards(const struct source *source, struct card_list *cards,
                       struct process_list *processes, struct error *error)
{
    if (!source->sensors)
        return nvml_list_cards_in_use(cards, processes, error);
    bool read = sensors_read(source->sensors, source->report, processes, error);
    *cards = source->report->cards;
    return read;
}

static void warn_of_state(const char *directory, const struct card_list *cards)
{
    struct error trouble;
    if (!directory_check_room(directory, &trouble))
        log_line(LOG_WARN, "warning: %s", trouble.text);
    for (size_t i = 0; i < cards->count; i++) {
        struct gpu_uuid uuid;
        if (uuid_parse(cards->cards[i].uuid, &uuid) && !board_check(directory, &uuid, &trouble))
            log_line(LOG_WARN,
                     "warning: guarantees and priorities on GPU %u are not kept, since its tenants "
                     "cannot take turns: %s",
                     cards->cards[i].index, trouble.text);
    }
}

/* False when the tenants cannot be read. The GPUs are there all the same. */
static bool collect(struct snapshot *snapshot, const struct source *source, struct census *census,
                    struct error *error)
{
    struct census before = {0};
    struct snapshot earlier = {0};
    struct card_list cards;
    struct process_list processes[NVML_MOST_CARDS] = {0};
    struct error no_cards;
    bool taken = source->directory[0] &&
                 census_take(&before, source->directory, NULL, visit_quietly, &earlier, error);
    bool listed = list_cards(source, &cards, processes, &no_cards);
    snapshot_begin(snapshot, &cards);
    if (!listed)
        snapshot->why_no_gpus = no_cards;
    if (!listed && source->warns)
        log_line(LOG_WARN, "warning: %s", no_cards.text);
    if (taken && source->warns)
        warn_of_state(source->directory, &cards);
    ledger_visitor add_rows = source->warns ? visit : visit_quietly;
    taken = taken && census_take(census, source->directory, NULL, add_rows, snapshot, error);
    if (taken && source->warns)
        ledger_visit_removed(source->directory, true, visit, snapshot);
    snapshot->out_of_memory |= earlier.out_of_memory;
    for (size_t i = 0; taken && i < cards.count; i++) {
        if (cards.cards[i].mig == MIG_ON)
            continue;
        describe_promises(snapshot, &before, census, &cards.cards[i]);
        unmanaged_find(snapshot, &earlier, &snapshot->gpus[i], &processes[i]);
    }
    for (size_t i = 0; i < NVML_MOST_CARDS; i++)
        free(processes[i].entries);
    snapshot_free(&earlier);
    census_free(&before);
    return taken;
}

bool snapshot_of_machine(struct snapshot *snapshot, const char *directory, struct error *error)
{
    struct census census = {0};
    struct source source = {.directory = directory, .warns = true};
    bool taken = collect(snapshot, &source, &census, error);
    snapshot_add_ceilings(snapshot, directory);
    overbooking_warn_of_all(&census);
    census_free(&census);
    return taken && snapshot_finish(snapshot, error);
}

void snapshot_of_cards(struct snapshot *snapshot, const char *directory, struct sensors *sensors,
                       struct sensor_report *report)
{
    struct census census = {0};
    struct source source = {.directory = directory, .sensors = sensors, .report = report};
    struct error ignored; /* whoever reads the tenants meets it too */
    bool has_tenants = collect(snapshot, &source, &census, &ignored);
    census_free(&census);
    tenant_rows_free(&snapshot->tenants, &snapshot->tenant_count);
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        snapshot->gpus[i].sensors = report->of[i];
        if (!has_tenants)
            snapshot->gpus[i].why_unmanaged_unknown = "the tenants cannot be read";
    }
    if (snapshot->out_of_memory) {
        snapshot_free(snapshot);
        fail(&snapshot->why_no_gpus, "out of memory");
    }
}

bool snapshot_of_tenant(struct snapshot *snapshot, const struct card_list *cards,
                        const struct ledger *ledger, struct error *error)
{
    struct tenant_view view;
    snapshot_begin(snapshot, cards);
    if (!ledger_view(ledger, &view, error))
        return false;
    visit(&view, NULL, snapshot);
    return snapshot_finish(snapshot, error);
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->gpu_count; i++)
        free(snapshot->gpus[i].unmanaged);
    snapshot->gpu_count = 0;
    tenant_rows_free(&snapshot->tenants, &snapshot->tenant_count);
    tenant_rows_free(&snapshot->ended, &snapshot->ended_count);
    tenant_rows_free(&snapshot->ceilings, &snapshot->ceiling_count);
    free(snapshot->waiters);
    snapshot->waiters = NULL;
    snapshot->waiter_count = 0;
}

const struct gpu_row *snapshot_gpu_of(const struct snapshot *snapshot, const struct tenant_row *row)
{
    for (size_t i = 0; row->gpu_uuid.text[0] && i < snapshot->gpu_count; i++) {
        if (strcasecmp(snapshot->gpus[i].uuid.text, row->gpu_uuid.text) == 0)
            return &snapshot->gpus[i];
    }
    return NULL;
}

struct sensor_value gpu_busy_percent(const struct gpu_row *gpu)
{
    struct sensor_value mean = gpu->sensors.values[SENSOR_ENGINE_ACTIVE_PERCENT];
    return mean.state == SENSOR_KNOWN ? mean : gpu->sensors.values[SENSOR_BUSY_PERCENT];
}

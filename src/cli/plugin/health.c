#include "cli/plugin/health.h"

#include "base/clock.h"
#include "cli/admission/naming.h"
#include "cli/exporter/notice.h"
#include "cluster/timer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_PATIENCE_NS (3 * SECOND_NS)
#define PARTING_PATIENCE_NS SECOND_NS

enum {
    PATIENCE_INTERVALS = 6
};

static void announce_changes(struct health *health)
{
    const struct node *node = health->node;
    bool changed = false;
    for (size_t i = 0; i < node->inventory.count; i++) {
        const struct stock *stock = &node->inventory.cards[i];
        bool unhealthy = stock->fault.text[0];
        if (i >= health->told_count)
            notice(LOG_INFO, "offering GPU %s (%s) as %" PRIu32 " units of %s", stock->label.text,
                   stock->uuid.text, stock->units, format_bytes(node->offer->unit_bytes).text);
        if (unhealthy && !health->told_unhealthy[i])
            notice(LOG_WARN, "GPU %s is unhealthy: %s", stock->label.text, stock->fault.text);
        if (!unhealthy && health->told_unhealthy[i])
            notice(LOG_INFO, "GPU %s is healthy again", stock->label.text);
        changed |= i >= health->told_count || unhealthy != health->told_unhealthy[i];
        health->told_unhealthy[i] = unhealthy;
    }
    health->told_count = node->inventory.count;
    if (changed)
        grpc_server_announce(node->server);
}

static bool choose(struct health *health, const struct card_list *machine, struct error *error)
{
    const char *list = health->node->settings->gpus;
    for (const char *rest = list; rest;) {
        const struct card *card;
        struct span item = span_trim(naming_next_item(&rest));
        if (health->chosen_count == NVML_MOST_CARDS || naming_look_up(machine, item, &card) != 1)
            return fail(error,
                        "--gpu %s: each item must name one GPU, by index or UUID; 'tranche status' "
                        "lists them",
                        quote(list).text);
        memcpy(health->chosen_uuids[health->chosen_count++], card->uuid, sizeof card->uuid);
    }
    return true;
}

static bool is_chosen(const struct health *health, const struct card *card)
{
    for (size_t i = 0; i < health->chosen_count; i++) {
        if (strcmp(health->chosen_uuids[i], card->uuid) == 0 ||
            strcmp(health->chosen_uuids[i], card_parent(card)->uuid) == 0)
            return true;
    }
    return !health->node->settings->gpus;
}

/* Only the first reading says why a card is left out. */
static void add_cards(struct health *health, const struct card_list *machine, bool is_first)
{
    struct node *node = health->node;
    for (const struct card *card = machine->cards; card < machine->cards + machine->count; card++) {
        struct error cause;
        if (is_chosen(health, card) && !card_has_instances(machine, card) &&
            !inventory_find(&node->inventory, card->uuid) &&
            !inventory_add(&node->inventory, node->offer, machine, card, &cause) && is_first)
            notice(LOG_WARN, "GPU %s is left out: %s", card_label(card).text, cause.text);
    }
}

static bool take_reading(struct health *health, const struct snapshot *reading, struct error *error)
{
    struct node *node = health->node;
    const struct card_list *machine = card_reader_last_cards(health->reader);
    bool is_first = node->inventory.count == 0;
    if (is_first && reading->why_no_gpus.text[0])
        return fail(error, "%s", reading->why_no_gpus.text);
    if (is_first && !choose(health, machine, error))
        return false;
    add_cards(health, machine, is_first);
    inventory_examine(&node->inventory, node->offer, reading);
    announce_changes(health);
    return node->inventory.count || fail(error, "there is no GPU to offer");
}

static void on_answer(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    struct health *health = data;
    struct snapshot reading;
    struct error error;
    if (!card_reader_collect(health->reader, &reading))
        return;
    health->asked_ns = 0;
    health->told_of_silence = false;
    if (!take_reading(health, &reading, &error))
        node_fail(health->node, &error);
    snapshot_free(&reading);
}

static void ask(struct health *health)
{
    health->asked_ns = clock_now_ns();
    card_reader_ask(health->reader);
}

static void on_clock(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    struct health *health = data;
    struct node *node = health->node;
    int64_t patience_ns =
        max_i64(PATIENCE_INTERVALS * node->settings->interval_ns, LEAST_PATIENCE_NS);
    if (!health->asked_ns) {
        ask(health);
    } else if (clock_now_ns() - health->asked_ns > patience_ns && !health->told_of_silence) {
        struct error cause;
        fail(&cause, "NVML has not answered for %" PRId64 " s", patience_ns / SECOND_NS);
        if (!node->inventory.count)
            notice(LOG_WARN, "nothing is on offer yet: %s", cause.text);
        health->told_of_silence = true;
        inventory_fail_all(&node->inventory, &cause);
        announce_changes(health);
    }
}

bool health_start(struct health *health, struct node *node, struct error *error)
{
    struct card_wishes wishes = {0};
    inventory_want(wishes.sensors);
    health->node = node;
    if (!(health->reader = card_reader_start("", &wishes, error)))
        return false;
    health->clock = timer_every(node->base, node->settings->interval_ns, on_clock, health);
    health->answers = event_new(node->base, card_reader_fd(health->reader), EV_READ | EV_PERSIST,
                                on_answer, health);
    if (!health->clock || !health->answers || event_add(health->answers, NULL) != 0)
        return fail(error, "out of memory");
    ask(health);
    return true;
}

bool health_stop(struct health *health)
{
    timer_free(health->clock);
    timer_free(health->answers);
    return !health->reader || card_reader_stop(health->reader, PARTING_PATIENCE_NS);
}

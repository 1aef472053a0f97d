#include "cli/run/gpus.h"

#include "base/format.h"
#include "base/log.h"
#include "config/quantity.h"
#include "config/text.h"
#include "report/uuid.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MIB (UINT64_C(1) << 20)

/* Takes the next comma-separated item; *rest is NULL after the last. */
static struct span next_item(const char **rest)
{
    struct span item = {*rest, strcspn(*rest, ",")};
    *rest = item.at[item.length] ? item.at + item.length + 1 : NULL;
    return span_trim(item);
}

/* A short number is an index; a longer one may be the start of a UUID without its prefix. */
static bool is_index(struct span item)
{
    return item.length > 0 && item.length <= 3 && strspn(item.at, "0123456789") >= item.length;
}

static bool matches(const struct card *card, struct span item)
{
    struct span uuid = span_of(card->uuid);
    if (!span_take_prefix(&uuid, UUID_PREFIX))
        return false;
    if (is_index(item))
        return strtoul(item.at, NULL, 10) == card->index;
    span_take_prefix(&item, UUID_PREFIX);
    return item.length > 0 && strncasecmp(uuid.at, item.at, item.length) == 0;
}

/* Returns how many cards the item could mean, and sets *card to one of them. */
static size_t look_up(const struct card_list *machine, struct span item, const struct card **card)
{
    size_t count = 0;
    for (size_t i = 0; i < machine->count; i++) {
        if (matches(&machine->cards[i], item)) {
            *card = &machine->cards[i];
            count++;
        }
    }
    return count;
}

static bool contains(const struct card *const *cards, size_t count, const struct card *card)
{
    for (size_t i = 0; i < count; i++) {
        if (cards[i] == card)
            return true;
    }
    return false;
}

/* CUDA numbers the fastest cards first unless told otherwise, and NVML numbers them by bus. */
static bool numbering_agrees(const struct card_list *machine)
{
    const char *order = getenv("CUDA_DEVICE_ORDER");
    if (order && strcmp(order, "PCI_BUS_ID") == 0)
        return true;
    for (size_t i = 0; i < machine->count; i++) {
        if (strcmp(machine->cards[i].name, machine->cards[0].name) != 0)
            return false;
    }
    return true;
}

/* The cards that CUDA is certain to show. Like CUDA, it stops at an item that names none. */
static size_t list_visible(const struct card_list *machine, const struct card **visible)
{
    size_t count = 0;
    for (const char *rest = getenv(VARIABLE_VISIBLE); rest;) {
        struct span item = next_item(&rest);
        const struct card *card = NULL;
        if ((is_index(item) && !numbering_agrees(machine)) || look_up(machine, item, &card) != 1 ||
            contains(visible, count, card))
            break;
        visible[count++] = card;
    }
    return count;
}

static void choose_first_visible(struct gpu_choice *choice)
{
    const struct card_list *machine = &choice->machine;
    if (getenv(VARIABLE_VISIBLE))
        choice->count = min_u64(list_visible(machine, choice->cards), 1);
    else if (machine->count > 0 && numbering_agrees(machine))
        choice->cards[choice->count++] = &machine->cards[0];
}

static bool refuse_item(const struct card_list *machine, struct span item, const char *cause,
                        struct error *error)
{
    char typed[NVML_TEXT_BYTES];
    char known[sizeof error->text] = "none";
    size_t used = 0;
    (void)snprintf(typed, sizeof typed, "%.*s", (int)item.length, item.at);
    for (size_t i = 0; i < machine->count && used < sizeof known; i++) {
        const char *uuid = machine->cards[i].uuid;
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%zu (%s)", i ? ", " : "", i,
                                 uuid[0] ? uuid : "unusable");
    }
    return fail(error, "--gpu: %s %s; this machine has %s", quote(typed).text, cause, known);
}

static bool choose_listed(struct gpu_choice *choice, const char *list, struct error *error)
{
    const struct card_list *machine = &choice->machine;
    for (const char *rest = list; rest;) {
        struct span item = next_item(&rest);
        const struct card *card = NULL;
        size_t count = look_up(machine, item, &card);
        if (count == 0)
            return refuse_item(machine, item, "is not the index or UUID of a GPU", error);
        if (count > 1)
            return refuse_item(machine, item, "is the start of several UUIDs", error);
        if (contains(choice->cards, choice->count, card))
            return fail(error, "--gpu: GPU %u is listed twice; list it once", card->index);
        choice->cards[choice->count++] = card;
    }
    return true;
}

static bool check_visible(const struct gpu_choice *choice, struct error *error)
{
    const char *shown = getenv(VARIABLE_VISIBLE);
    const struct card *visible[NVML_MOST_CARDS];
    size_t count = list_visible(&choice->machine, visible);
    for (size_t i = 0; shown && i < choice->count; i++) {
        if (!contains(visible, count, choice->cards[i]))
            return fail(error,
                        "--gpu: GPU %u is not among those visible in the enclosing tenant "
                        "(" VARIABLE_VISIBLE " is %s); a nested run may only narrow them",
                        choice->cards[i]->index, quote(shown).text);
    }
    return true;
}

bool gpus_choose(struct gpu_choice *choice, const char *list, bool only_visible,
                 struct error *error)
{
    struct error cause;
    choice->count = 0;
    if (!nvml_list_cards(&choice->machine, &cause)) {
        if (list)
            return fail(error, "--gpu: %s", cause.text);
        log_line(LOG_INFO, "%s", cause.text);
    }
    if (!list) {
        choose_first_visible(choice);
        return true;
    }
    return choose_listed(choice, list, error) && (!only_visible || check_visible(choice, error));
}

static bool check_fit(const struct card *card, uint64_t quota_bytes, const char *source,
                      struct error *error)
{
    if (card->usable_bytes == 0 || quota_bytes <= card->usable_bytes)
        return true;
    return fail(error,
                "%s: %s is more than the %s that GPU %u (%s) offers; use at most %s, or 100%%",
                source, format_exact_size(quota_bytes).text, format_bytes(card->usable_bytes).text,
                card->index, card->name, format_exact_size(card->usable_bytes / MIB * MIB).text);
}

/* NULL if there is none, or if one of unknown size might be it. */
static const struct card *largest(const struct card_list *machine)
{
    const struct card *best = NULL;
    for (size_t i = 0; i < machine->count; i++) {
        if (machine->cards[i].usable_bytes == 0)
            return NULL;
        if (!best || machine->cards[i].usable_bytes > best->usable_bytes)
            best = &machine->cards[i];
    }
    return best;
}

bool gpus_check_quota(const struct gpu_choice *choice, const struct limits *limits,
                      const char *source, struct error *error)
{
    for (size_t i = 0; i < choice->count; i++) {
        if (!check_fit(choice->cards[i], limits->memory_bytes, source, error))
            return false;
    }
    const struct card *best = largest(&choice->machine);
    return !best || check_fit(best, limits->memory_bytes, source, error);
}

bool gpus_export(const struct gpu_choice *choice, struct error *error)
{
    char list[NVML_MOST_CARDS * NVML_TEXT_BYTES] = "";
    char *end = list;
    for (size_t i = 0; i < choice->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), choice->cards[i]->uuid);
    return setenv(VARIABLE_VISIBLE, list, 1) == 0 ||
           fail(error, "cannot set " VARIABLE_VISIBLE ": %m");
}

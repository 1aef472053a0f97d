#include "cli/admission/gpus.h"

#include "base/format.h"
#include "base/log.h"
#include "config/quantity.h"
#include "config/text.h"
#include "report/uuid.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define AUTOMATIC "auto"
#define INSTANCE_PREFIX "MIG-"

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

/* In its variable, CUDA takes the number that an item starts with, whatever follows: "1a", "+1" and
 * "0001" are all 1. Returns false if there is none. */
static bool shown_index(struct span item, long *index)
{
    char *end = NULL;
    *index = strtol(item.at, &end, 10);
    return end != item.at;
}

/* The card that an item of that variable certainly means, or NULL. */
static const struct card *shown_card(const struct card_list *machine, struct span item)
{
    long index = 0;
    if (shown_index(item, &index))
        return numbering_agrees(machine) && index >= 0 && (size_t)index < machine->count
                   ? &machine->cards[index]
                   : NULL;
    const struct card *card = NULL;
    struct span bare = item;
    return span_take_prefix(&bare, UUID_PREFIX) && look_up(machine, item, &card) == 1 ? card : NULL;
}

/* Like CUDA, it stops at an item that names no card. */
size_t gpus_list_visible(const struct card_list *machine, const struct card **visible)
{
    size_t count = 0;
    const char *shown = getenv(VARIABLE_VISIBLE);
    for (; !shown && count < machine->count; count++)
        visible[count] = &machine->cards[count];
    for (const char *rest = shown; rest;) {
        const struct card *card = shown_card(machine, next_item(&rest));
        if (!card || !card->uuid[0] || contains(visible, count, card))
            break;
        visible[count++] = card;
    }
    return count;
}

/* Whether the first visible card depends on a numbering that only CUDA knows. */
static bool first_is_unknown(const struct card_list *machine)
{
    const char *rest = getenv(VARIABLE_VISIBLE);
    long index = 0;
    return !numbering_agrees(machine) &&
           (!rest || (shown_index(next_item(&rest), &index) && index >= 0));
}

static bool first_is_instance(void)
{
    const char *shown = getenv(VARIABLE_VISIBLE);
    struct span list = span_trim(span_of(shown ? shown : ""));
    return span_take_prefix(&list, INSTANCE_PREFIX);
}

static void choose_first_visible(struct gpu_choice *choice)
{
    if (first_is_unknown(&choice->machine))
        fail(&choice->doubt, "the GPUs differ, so the one that CUDA puts first cannot be told; "
                             "give --gpu, or set CUDA_DEVICE_ORDER=PCI_BUS_ID");
    else if (first_is_instance())
        fail(&choice->doubt, VARIABLE_VISIBLE " names a MIG instance, and only whole GPUs are "
                                              "checked; give --oversubscribe to go without");
    else
        choice->count = min_u64(gpus_list_visible(&choice->machine, choice->cards), 1);
}

static bool choose_candidates(struct gpu_choice *choice, struct error *error)
{
    const char *shown = getenv(VARIABLE_VISIBLE);
    const struct card *visible[NVML_MOST_CARDS];
    size_t count = gpus_list_visible(&choice->machine, visible);
    choice->automatic = true;
    for (size_t i = 0; i < count; i++) {
        if (visible[i]->uuid[0] && visible[i]->usable_bytes)
            choice->cards[choice->count++] = visible[i];
    }
    if (choice->count > 0)
        return true;
    if (count > 0)
        return fail(error, "--gpu auto: NVML gives the memory of no visible GPU; name one instead");
    if (!shown || choice->machine.count == 0)
        return fail(error, "--gpu auto: this machine has no GPU");
    if (first_is_unknown(&choice->machine))
        return fail(error, "--gpu auto: the GPUs differ, so the indices in " VARIABLE_VISIBLE
                           " may not be NVML's; use UUIDs there, or set "
                           "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    return fail(error, "--gpu auto: no GPU is visible (" VARIABLE_VISIBLE " is %s)",
                quote(shown).text);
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
        if (span_is(item, AUTOMATIC))
            return fail(error, "--gpu: auto picks one GPU, and cannot be part of a list; give "
                               "auto alone, and set " VARIABLE_VISIBLE " to narrow its choice");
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
    size_t count = gpus_list_visible(&choice->machine, visible);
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
        choice->no_driver = true;
        choice->doubt = cause;
    }
    if (!list) {
        choose_first_visible(choice);
        return true;
    }
    if (span_is(span_trim(span_of(list)), AUTOMATIC))
        return choose_candidates(choice, error);
    return choose_listed(choice, list, error) && (!only_visible || check_visible(choice, error));
}

/* NULL if there is none, or if one of unknown size might be it. */
static const struct card *largest(const struct card *const *cards, size_t count)
{
    const struct card *best = NULL;
    for (size_t i = 0; i < count; i++) {
        if (cards[i]->usable_bytes == 0)
            return NULL;
        if (!best || cards[i]->usable_bytes > best->usable_bytes)
            best = cards[i];
    }
    return best;
}

static const struct card *smallest_known(const struct card *const *cards, size_t count)
{
    const struct card *least = NULL;
    for (size_t i = 0; i < count; i++) {
        if (cards[i]->usable_bytes && (!least || cards[i]->usable_bytes < least->usable_bytes))
            least = cards[i];
    }
    return least;
}

const struct card *gpus_too_small(const struct gpu_choice *choice, const struct limits *limits)
{
    const struct card *bound =
        (choice->automatic ? largest : smallest_known)(choice->cards, choice->count);
    if (!bound) {
        const struct card *all[NVML_MOST_CARDS];
        for (size_t i = 0; i < choice->machine.count; i++)
            all[i] = &choice->machine.cards[i];
        bound = largest(all, choice->machine.count);
    }
    return bound && limits->memory_bytes > bound->usable_bytes ? bound : NULL;
}

bool gpus_check_quota(const struct gpu_choice *choice, const struct limits *limits,
                      const char *source, struct error *error)
{
    const struct card *card = gpus_too_small(choice, limits);
    return !card ||
           fail(error,
                "%s: %s is more than the %s that GPU %u (%s) offers; use at most %s, or 100%%",
                source, format_exact_size(limits->memory_bytes).text,
                format_bytes(card->usable_bytes).text, card->index, card->name,
                format_size_within(card->usable_bytes).text);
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

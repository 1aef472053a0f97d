#include "cli/run/admission/shortage.h"

#include "base/log.h"
#include "config/options.h"
#include "config/quantity.h"
#include "report/label.h"
#include "report/uuid.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB (UINT64_C(1) << 20)

enum {
    HOLDERS_BYTES = 300 /* leaves room in the line for the ways on */
};

static void append(struct error *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static void append(struct error *line, const char *format, ...)
{
    size_t used = strlen(line->text);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line->text + used, sizeof line->text - used, format, args);
    va_end(args);
}

struct holder {
    const struct holding *holding;
    uint64_t bytes;
};

static int largest_first(const void *first, const void *second)
{
    const struct holder *a = first;
    const struct holder *b = second;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return strcmp(a->holding->spec.name, b->holding->spec.name);
}

/* Names the tenants with a quota and their promises, or those with none and their use. */
static void append_holders(struct error *line, const struct census *census, const struct card *card,
                           bool with_quota, size_t most_bytes)
{
    struct gpu_uuid uuid = uuid_of_card(card);
    struct holder *holders = calloc(census->holding_count + 1, sizeof *holders);
    size_t count = 0;
    for (size_t i = 0; holders && i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        struct room room = holding_room(holding, card->usable_bytes);
        uint64_t bytes = with_quota ? room.promised_bytes : room.sharers * holding->used_bytes;
        if (bytes && gpu_uuid_equal(&holding->uuid, &uuid))
            holders[count++] = (struct holder){holding, bytes};
    }
    if (count)
        qsort(holders, count, sizeof *holders, largest_first);

    size_t end = strlen(line->text) + most_bytes;
    for (size_t i = 0; i < count; i++) {
        struct error item = {""};
        append(&item, "'%s' of %s %s",
               label_of(holders[i].holding->spec.name, TENANT_NAME_BYTES).text,
               label_of_user(holders[i].holding->uid).text, format_bytes(holders[i].bytes).text);
        append(line, i ? ", " : " (");
        if (strlen(line->text) + strlen(item.text) > end) {
            append(line, "%zu more in 'tranche status'", count - i);
            break;
        }
        append(line, "%s", item.text);
    }
    append(line, "%s", count ? ")" : "");
    free(holders);
}

static void append_card(struct error *line, const struct survey *survey, const struct card *card)
{
    struct room room = survey_offer(survey, card, RIVALS_NONE).room;
    append(line, "GPU %u has %s of %s left", card->index, format_bytes(room_left_bytes(&room)).text,
           format_bytes(room.usable_bytes).text);
    if (room.promised_bytes) {
        append(line, ", %s is promised", format_bytes(room.promised_bytes).text);
        append_holders(line, &survey->census, card, true,
                       HOLDERS_BYTES / (room.outside_bytes ? 2 : 1));
    }
    if (room.outside_bytes) {
        append(line, ", %s is used by unmanaged processes or tenants with no quota",
               format_bytes(room.outside_bytes).text);
        append_holders(line, &survey->census, card, false, HOLDERS_BYTES / 3);
    }
}

static struct short_text quota_of(const struct survey *survey)
{
    return limit_format(&limit_options[LIMIT_MEMORY], &survey->promisee.limits);
}

static void append_other_cards(struct error *line, const struct survey *survey)
{
    const struct card *visible[NVML_MOST_CARDS];
    size_t count = gpus_list_visible(&survey->gpus->machine, visible);
    for (size_t i = 0; i < count; i++) {
        struct offer offer = survey_offer(survey, visible[i], RIVALS_NONE);
        if (visible[i]->usable_bytes && offer_fits(&offer) &&
            survey->promisee.limits.memory_bytes <= visible[i]->usable_bytes) {
            append(line, ", or --gpu %u or --gpu auto for a GPU with room", visible[i]->index);
            return;
        }
    }
    if (count > 1 && !survey->gpus->automatic)
        append(line, "; --gpu would not help now, as no visible GPU has room");
}

bool shortage_refuse(const struct survey *survey, const char *source, struct error *error)
{
    const struct card *card = survey_place(survey, RIVALS_NONE).tightest;
    struct room room = survey_offer(survey, card, RIVALS_NONE).room;
    if (source)
        fail(error, "%s: %s", source, quota_of(survey).text);
    else
        fail(error, "the %s quota of tenant '%s'", quota_of(survey).text,
             label_of(survey->promisee.name, TENANT_NAME_BYTES).text);
    append(error,
           survey->gpus->automatic ? " fits on no visible GPU: at best, " : " does not fit: ");
    append_card(error, survey, card);
    append(error, "; use ");
    if (source && room_left_bytes(&room) >= MIB)
        append(error, "at most %s, ", format_size_within(room_left_bytes(&room)).text);
    append(error, "--wait to queue, or --oversubscribe to start anyway");
    append_other_cards(error, survey);
    return false;
}

void shortage_announce(const struct survey *survey)
{
    const struct card *card = survey_place(survey, RIVALS_QUEUE).tightest;
    size_t ahead = survey_offer(survey, card, RIVALS_QUEUE).room.tenants -
                   survey_offer(survey, card, RIVALS_NONE).room.tenants;
    struct error line = {""};
    append(&line, "waiting for %s%s", quota_of(survey).text,
           survey->gpus->automatic ? " on any visible GPU" : "");
    if (ahead)
        append(&line, ", behind %zu earlier %s", ahead, ahead == 1 ? "run" : "runs");
    append(&line, ": ");
    append_card(&line, survey, card);
    log_line(LOG_WARN, "%s", line.text);
}

void shortage_add_room(const struct survey *survey, const struct card *card, struct error *error)
{
    struct room room = survey_offer(survey, card, RIVALS_NONE).room;
    if (room_left_bytes(&room) == room.usable_bytes)
        return;
    append(error, ", with --wait or --oversubscribe; beside what it holds now, %s fits",
           room_left_bytes(&room) < MIB ? "nothing"
                                        : format_size_within(room_left_bytes(&room)).text);
}

#include "config/hami/hami.h"

#include "base/vgpu_paths.h"
#include "config/hami/naming.h"
#include "config/hami/values.h"

#include "config/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    CARD_ENTRIES = HAMI_MOST_CARDS + 1
};

/* Anything but a list of UUIDs, such as "all" or "void", says nothing about indices. */
static void read_list(struct hami *hami, const char *text)
{
    size_t count = 0;
    for (const char *at = text; at && *at; at += *at != '\0') {
        size_t length = strcspn(at, ",");
        struct span uuid = span_trim((struct span){at, length});
        if (count == HAMI_MOST_CARDS || uuid.length != HAMI_UUID_BYTES - 1)
            return;
        memcpy(hami->listed[count++], uuid.at, uuid.length);
        at += length;
    }
    hami->listed_count = count;
}

/* Reads one limit for every card. As in HAMi-core, a card's own value replaces the general one,
 * even a smaller one, unless it is 0. */
static bool read_cards(const struct settings *settings, enum setting_id first, value_parser parse,
                       uint64_t values[CARD_ENTRIES], struct hami *hami, struct error *error)
{
    for (int i = HAMI_MOST_CARDS; i >= 0; i--) {
        if (!value_read(settings, first + i, parse, &values[i], error))
            return false;
        if (values[i] && i < HAMI_MOST_CARDS && (size_t)i >= hami->listed_count)
            hami->listed_count = 0;
        if (!values[i])
            values[i] = values[HAMI_MOST_CARDS];
    }
    return true;
}

/* Takes out the loosest of the values that the container's cards can have, or 0 if one is free. */
static uint64_t take_common(const struct hami *hami, uint64_t values[CARD_ENTRIES], uint64_t none)
{
    size_t count = hami->listed_count ? hami->listed_count : CARD_ENTRIES;
    uint64_t loosest = 0;
    for (size_t i = 0; i < count; i++)
        loosest = max_u64(loosest, values[i] ? values[i] : none);
    for (size_t i = 0; i < CARD_ENTRIES; i++)
        values[i] = values[i] < loosest ? values[i] : 0;
    return loosest < none ? loosest : 0;
}

static bool read_limits(const struct settings *settings, struct hami *hami, struct error *error)
{
    uint64_t bytes[CARD_ENTRIES];
    uint64_t ppms[CARD_ENTRIES];
    uint64_t uncapped = 0;
    read_list(hami, settings->of[SETTING_VISIBLE_CARDS].text);
    if (!read_cards(settings, SETTING_MEMORY_OF_CARD, value_of_size, bytes, hami, error) ||
        !read_cards(settings, SETTING_COMPUTE_OF_CARD, value_of_percent, ppms, hami, error) ||
        !value_read(settings, SETTING_POLICY, value_of_policy, &uncapped, error))
        return false;
    if (uncapped)
        memset(ppms, 0, sizeof ppms);
    hami->limits.memory_bytes = take_common(hami, bytes, UINT64_MAX);
    hami->limits.compute_ppm = (uint32_t)take_common(hami, ppms, WHOLE_PPM);
    for (size_t i = 0; i < CARD_ENTRIES; i++) {
        hami->cards[i] = (struct card_limits){bytes[i], (uint32_t)ppms[i]};
        hami->cards_have_quota |= bytes[i] != 0;
        hami->cards_have_cap |= ppms[i] != 0;
    }
    return true;
}

/* KAI works the memory limit out from this, and leaves it unset on a node that lacks a label. */
static bool read_portion(const struct settings *settings, struct hami *hami, struct error *error)
{
    uint64_t ppm = 0;
    for (int id = SETTING_MEMORY_OF_CARD; id <= SETTING_MEMORY; id++) {
        if (settings->of[id].text)
            return true;
    }
    bool read = value_read(settings, SETTING_PORTION, value_of_fraction, &ppm, error);
    hami->limits.memory_ppm = ppm < WHOLE_PPM ? (uint32_t)ppm : 0;
    return read;
}

static bool read_manners(const struct settings *settings, struct hami *hami, struct error *error)
{
    uint64_t priority = 0;
    uint64_t oversubscribe = 0; /* only checked, since the library admits every tenant */
    uint64_t level = 0;
    if (!value_read(settings, SETTING_PRIORITY, value_of_priority, &priority, error) ||
        !value_read(settings, SETTING_OVERSUBSCRIBE, value_of_switch, &oversubscribe, error) ||
        !value_read(settings, SETTING_LOG_LEVEL, value_of_log_level, &level, error))
        return false;
    hami->limits.priority = priority ? (enum priority)priority : PRIORITY_NORMAL;
    hami->has_log_level = settings->of[SETTING_LOG_LEVEL].text != NULL;
    hami->log_level = (enum log_level)level;
    return true;
}

static bool read_identity(const struct settings *settings, struct hami *hami, struct error *error)
{
    const char *path = settings->of[SETTING_CACHE].text;
    if (path && snprintf(hami->cache_path, PATH_MAX, "%s", path) >= PATH_MAX) {
        fail(error, "is too long for a path");
        return settings_blame(settings, SETTING_CACHE, error);
    }
    hami->is_identified = naming_of_container(settings, hami->name);
    hami->variable = settings_first_to_ask(settings);
    return true;
}

bool hami_read(struct hami *hami, struct error *error)
{
    struct settings settings;
    memset(hami, 0, sizeof *hami);
    bool read = settings_open(&settings, error);
    if (read && settings_ask_for_tenant(&settings))
        read = read_limits(&settings, hami, error) && read_portion(&settings, hami, error) &&
               read_manners(&settings, hami, error) && read_identity(&settings, hami, error);
    settings_close(&settings);
    return read;
}

void hami_move_to_cards(struct hami *hami)
{
    for (struct card_limits *card = hami->cards; card < hami->cards + CARD_ENTRIES; card++) {
        card->memory_bytes = tighter_limit(card->memory_bytes, hami->limits.memory_bytes);
        card->compute_ppm = (uint32_t)tighter_limit(card->compute_ppm, hami->limits.compute_ppm);
    }
    hami->cards_have_quota |= hami->limits.memory_bytes != 0;
    hami->cards_have_cap |= hami->limits.compute_ppm != 0;
}

/* A container that once had to keep its own state goes on so, or it would get its limits twice. */
const char *hami_state_dir(void)
{
    if (access(VGPU_LOCK_DIRECTORY, F_OK) != 0)
        return NULL;
    bool is_made = access(VGPU_STATE_DIRECTORY, F_OK) == 0;
    bool can_share = access(VGPU_OWN_STATE_DIRECTORY, F_OK) != 0 &&
                     access(is_made ? VGPU_STATE_DIRECTORY : VGPU_LOCK_DIRECTORY, W_OK | X_OK) == 0;
    return can_share ? VGPU_STATE_DIRECTORY : VGPU_OWN_STATE_DIRECTORY;
}

int hami_listed_index(const struct hami *hami, const char *uuid)
{
    for (size_t i = 0; i < hami->listed_count; i++) {
        if (span_is(span_of(uuid), hami->listed[i]))
            return (int)i;
    }
    return -1;
}

struct card_limits hami_card_limits(const struct hami *hami, int index)
{
    if (index >= 0)
        return hami->cards[min_i64(index, HAMI_MOST_CARDS)];
    struct card_limits tightest = {0};
    for (const struct card_limits *card = hami->cards; card < hami->cards + CARD_ENTRIES; card++) {
        tightest.memory_bytes = tighter_limit(tightest.memory_bytes, card->memory_bytes);
        tightest.compute_ppm = (uint32_t)tighter_limit(tightest.compute_ppm, card->compute_ppm);
    }
    return tightest;
}

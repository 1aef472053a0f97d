#include "cluster/kubelet/units.h"

#include "base/hash.h"
#include "config/text.h"
#include "report/uuid.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATOR "::"

void unit_id_format(char id[UNIT_ID_BYTES], const char *card, uint32_t unit)
{
    (void)snprintf(id, UNIT_ID_BYTES, "%.43s" SEPARATOR "%" PRIu32, card, unit);
}

bool unit_id_parse(const char *id, struct short_text *card, uint32_t *unit)
{
    const char *separator = strstr(id, SEPARATOR);
    if (!separator || (size_t)(separator - id) >= sizeof card->text)
        return false;
    *card = (struct short_text){""};
    memcpy(card->text, id, (size_t)(separator - id));
    const char *digits = separator + strlen(SEPARATOR);
    if (!is_digit(digits[0]) || (digits[0] == '0' && digits[1]))
        return false;
    char *end;
    unsigned long number = strtoul(digits, &end, 10);
    *unit = (uint32_t)number;
    struct gpu_uuid uuid;
    return !*end && number < UNITS_MOST_A_CARD && uuid_parse(card->text, &uuid);
}

bool units_have(const struct unit_set *units, uint32_t unit)
{
    return units->bits[unit / 64] >> (unit % 64) & 1;
}

void units_add(struct unit_set *units, uint32_t unit)
{
    units->count += !units_have(units, unit);
    units->bits[unit / 64] |= UINT64_C(1) << (unit % 64);
}

bool units_overlap(const struct unit_set *a, const struct unit_set *b)
{
    uint64_t common = 0;
    for (size_t i = 0; i < COUNT_OF(a->bits); i++)
        common |= a->bits[i] & b->bits[i];
    return common && strcmp(a->card.text, b->card.text) == 0;
}

bool units_add_ids(struct unit_set *units, char *const *ids, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct short_text card;
        uint32_t unit;
        if (!unit_id_parse(ids[i], &card, &unit))
            return fail(error, "%s is not the id of a unit of GPU memory", quote(ids[i]).text);
        if (units->count && strcmp(card.text, units->card.text) != 0)
            return fail(
                error,
                "the units straddle two cards, %s and %s; a container's share must come from one",
                units->card.text, card.text);
        units->card = card;
        units_add(units, unit);
    }
    return true;
}

/* Running pods keep their names through an upgrade, so this must never change. */
void units_tenant_name(const struct unit_set *units, char name[TENANT_NAME_BYTES])
{
    uint64_t digest = 0;
    for (const char *at = units->card.text; *at; at++)
        digest = hash_u64(digest + (unsigned char)*at);
    for (uint32_t unit = 0; unit < UNITS_MOST_A_CARD; unit++) {
        if (units_have(units, unit))
            digest = hash_u64(digest + unit + 1);
    }
    (void)snprintf(name, TENANT_NAME_BYTES, UNITS_TENANT_PREFIX "%016" PRIx64, digest);
}

#include "cluster/plugin/placement.h"

#include <inttypes.h>
#include <string.h>

bool placement_read(struct vacancy *vacancy, const struct inventory *inventory,
                    const Kubelet__Choice *choice, struct error *error)
{
    *vacancy = (struct vacancy){.count = (uint32_t)choice->count};
    const struct unit_set *required = &vacancy->required;
    if (!units_add_ids(&vacancy->required, choice->required, choice->n_required, error))
        return false;
    if (choice->count < 1 || required->count > vacancy->count)
        return fail(error, "a request for %" PRId32 " units cannot be met with %" PRIu32 " given",
                    choice->count, required->count);
    for (size_t i = 0; i < inventory->count; i++)
        vacancy->free[i].card = inventory->cards[i].uuid;
    /* After a restart, the kubelet may still know units that we no longer offer. */
    for (size_t i = 0; i < choice->n_available; i++) {
        struct short_text card;
        uint32_t unit;
        const struct stock *stock = unit_id_parse(choice->available[i], &card, &unit)
                                        ? inventory_find(inventory, card.text)
                                        : NULL;
        if (stock && unit < stock->units &&
            !(units_have(required, unit) && strcmp(card.text, required->card.text) == 0))
            units_add(&vacancy->free[stock - inventory->cards], unit);
    }
    return true;
}

static bool refuse_straddling(const struct vacancy *vacancy, const struct offer *offer,
                              uint32_t most, struct error *error)
{
    return fail(error,
                "%" PRIu32 " units of %s would straddle cards: a container's share comes from one "
                "card, and %s has %" PRIu32 " free; ask for fewer, or wait for a pod to end",
                vacancy->count, offer->resource,
                vacancy->required.count ? "that of its init container"
                                        : "the emptiest healthy one here",
                most);
}

/* Packing takes the fullest card that has room, which keeps the others for large requests. */
bool placement_choose(const struct vacancy *vacancy, const struct inventory *inventory,
                      const struct offer *offer, struct unit_set *units, struct error *error)
{
    const struct unit_set *required = &vacancy->required;
    const struct unit_set *best = NULL;
    uint32_t most = 0;
    for (size_t i = 0; i < inventory->count; i++) {
        const struct unit_set *spare = &vacancy->free[i];
        if (inventory->cards[i].fault.text[0] ||
            (required->count && strcmp(required->card.text, spare->card.text) != 0))
            continue;
        uint32_t room = spare->count + required->count;
        most = room > most ? room : most;
        if (room >= vacancy->count &&
            (!best || (offer->spreads ? spare->count > best->count : spare->count < best->count)))
            best = spare;
    }
    if (!best)
        return refuse_straddling(vacancy, offer, most, error);
    *units = *required;
    units->card = best->card;
    for (uint32_t unit = 0; units->count < vacancy->count; unit++) {
        if (units_have(best, unit))
            units_add(units, unit);
    }
    return true;
}

bool placement_read_ids(struct unit_set *units, const Kubelet__Ids *ids, struct error *error)
{
    *units = (struct unit_set){0};
    if (!units_add_ids(units, ids->ids, ids->n_ids, error))
        return false;
    if (!units->count)
        return fail(error, "the request names no units");
    return units->count == ids->n_ids || fail(error, "the request names a unit twice");
}

bool placement_check(const struct unit_set *units, const struct inventory *inventory,
                     const struct offer *offer, struct error *error)
{
    const struct stock *stock = inventory_find(inventory, units->card.text);
    uint64_t bytes = units->count * offer->unit_bytes;
    if (stock->fault.text[0])
        return fail(error, "%s is unhealthy: %s", stock->uuid.text, stock->fault.text);
    return bytes >= offer->least_bytes ||
           fail(error,
                "a share of %s is too small: a CUDA context needs room too, and the least is %s; "
                "ask for %" PRIu64 " units of %s or more",
                format_bytes(bytes).text, format_bytes(offer->least_bytes).text,
                (offer->least_bytes + offer->unit_bytes - 1) / offer->unit_bytes, offer->resource);
}

bool placement_limits(const struct unit_set *units, const struct inventory *inventory,
                      const struct offer *offer, struct limits *limits, struct error *error)
{
    const struct stock *stock = inventory_find(inventory, units->card.text);
    if (!stock)
        return fail(error, "%s is not among the GPUs on offer", units->card.text);
    for (uint32_t unit = stock->units; unit < UNITS_MOST_A_CARD; unit++) {
        if (units_have(units, unit))
            return fail(error, "%s has no unit %" PRIu32 "; it has %" PRIu32 " of %s",
                        stock->uuid.text, unit, stock->units, format_bytes(offer->unit_bytes).text);
    }
    uint32_t ppm = (uint32_t)((uint64_t)units->count * WHOLE_PPM / stock->units);
    *limits = (struct limits){.memory_bytes = units->count * offer->unit_bytes,
                              .guarantee_ppm = ppm,
                              .compute_ppm = offer->caps ? ppm : 0};
    return true;
}

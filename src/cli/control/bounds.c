#include "cli/control/bounds.h"

#include "cli/admission/ceilings.h"
#include "config/text.h"

static bool loosens(size_t limit, const struct limits *after, const struct limits *before)
{
    const struct limit_option *option = &limit_options[limit];
    struct limits most = site_most_in_share(before);
    struct limits asked = limits_spelt_out(after);
    bool changes_unit = limit == LIMIT_MEMORY && !after->memory_ppm != !before->memory_ppm;
    if (limit != LIMIT_GUARANTEE && limit_is_set(option, &most) &&
        (!limit_is_set(option, &asked) || changes_unit))
        return true;
    return limit_exceeds(limit, &asked, &most);
}

static bool check_guarded(const struct change *change, const struct terms *terms,
                          struct error *error)
{
    const struct limits *before = &change->before[0].limits;
    for (size_t i = 0; change->target->guarded && i < LIMIT_OPTION_COUNT; i++) {
        if (terms->sources[i] && loosens(i, &change->after[0].limits, before))
            return fail(error,
                        "%s: tenant %s is a share, and only root, from outside it, may raise or "
                        "remove a limit; give less than it has now (%s), in the same unit",
                        terms->sources[i], quote(change->before[0].name).text,
                        limit_describe(&limit_options[i], before).text);
    }
    return true;
}

static bool check_cards(const struct change *change, const struct site *site,
                        const struct terms *terms, bool oversubscribes, struct error *error)
{
    uint32_t uid = change->target->uid;
    struct census before = {0};
    struct census after = {0};
    bool within = census_take(&before, change->target->directory, NULL, NULL, NULL, error) &&
                  census_copy(&after, &before, error);
    for (size_t i = 0; within && i < change->count; i++)
        census_suppose(&after, uid, &change->after[i]);
    for (size_t i = 0; within && i < before.holding_count; i++) {
        const struct holding *holding = &before.holdings[i];
        uint64_t card_bytes = holding->card_bytes;
        if (holding->uid != uid || strcmp(holding->spec.name, change->after[0].name) != 0)
            continue;
        within =
            ceilings_check_quota(site, terms, card_bytes, error) &&
            ceilings_check_growth(site, imposed_promises(&before, uid, &holding->uuid, card_bytes),
                                  imposed_promises(&after, uid, &holding->uuid, card_bytes),
                                  card_bytes, oversubscribes, error);
    }
    census_free(&before);
    census_free(&after);
    return within;
}

bool bounds_check_change(const struct change *change, const struct terms *terms,
                         bool oversubscribes, struct error *error)
{
    struct site site;
    if (!check_guarded(change, terms, error) || !site_read(&site, change->target->uid, error))
        return false;
    /* A share is the administrator's own word, and a container need not see the limits file. */
    if (change->before[0].role == ROLE_SHARE)
        return true;
    return ceilings_check_terms(&site, terms, false, error) &&
           (!ceilings_bound_promises(&site) ||
            check_cards(change, &site, terms, oversubscribes, error));
}

#include "cli/run/headroom.h"

#include "cli/admission/ceilings.h"
#include "report/uuid.h"

#include <unistd.h>

static struct terms terms_of(const struct request *request, const struct tenancy *tenancy)
{
    if (!tenancy->outer_count)
        return request_terms(request, NULL);
    struct tenant_spec enclosing = ledger_spec(&tenancy->outer[0]);
    return request_terms(request, &enclosing);
}

/* A nested tenant inherits what the outermost one got. */
static void add_defaults(struct request *request, const struct tenancy *tenancy)
{
    struct tenant_spec enclosing =
        tenancy->outer_count ? ledger_spec(&tenancy->outer[0]) : (struct tenant_spec){0};
    if (enclosing.name[0] && (enclosing.role != ROLE_SHARE || limits_have_sms(&enclosing.limits)))
        return;
    struct terms asked = terms_of(request, tenancy);
    request->defaults = site_defaults(&request->site, &asked.limits);
    if (request->concurrent) {
        request->defaults.guarantee_ppm = 0;
        request->defaults.priority = PRIORITY_UNSET;
    }
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        request->default_sources[i] = site_cite(&request->site, CLAUSE_DEFAULT, i);
}

bool headroom_check_request(struct request *request, const struct tenancy *tenancy,
                            struct error *error)
{
    struct terms terms = terms_of(request, tenancy);
    if (!ceilings_check_terms(&request->site, &terms, request->concurrent, error))
        return false;
    add_defaults(request, tenancy);
    return true;
}

typedef bool (*card_test)(const struct card *card, const void *data, struct error *error);

static bool check_cards(struct gpu_choice *gpus, card_test passes, const void *data,
                        struct error *error)
{
    size_t kept = 0;
    struct error cause;
    for (size_t i = 0; i < gpus->count; i++) {
        if (passes(gpus->cards[i], data, &cause))
            gpus->cards[kept++] = gpus->cards[i];
        else if (!gpus->automatic || (!kept && i + 1 == gpus->count))
            return fail(error, "%s", cause.text);
    }
    gpus->count = kept;
    return true;
}

struct asking {
    const struct request *request;
    struct terms terms;
    struct census census;
    struct tenant_spec promisee, guarantor;
};

static bool quota_is_within(const struct card *card, const void *data, struct error *error)
{
    const struct asking *asking = data;
    return ceilings_check_quota(&asking->request->site, &asking->terms, card->usable_bytes, error);
}

bool headroom_check_quota(struct request *request, const struct tenancy *tenancy,
                          struct gpu_choice *gpus, struct error *error)
{
    struct asking asking = {.request = request, .terms = terms_of(request, tenancy)};
    struct error ignored;
    if (!asking.terms.is_default[LIMIT_MEMORY])
        return check_cards(gpus, quota_is_within, &asking, error);
    for (size_t i = 0; i < gpus->count; i++) {
        if (!quota_is_within(gpus->cards[i], &asking, &ignored))
            limit_options[LIMIT_MEMORY].copy(&request->defaults,
                                             &site_ceilings(&request->site)->limits);
    }
    return true;
}

static bool promises_are_within(const struct card *card, const void *data, struct error *error)
{
    const struct asking *asking = data;
    const struct site *site = &asking->request->site;
    struct gpu_uuid uuid = uuid_of_card(card);
    uint64_t card_bytes = card->usable_bytes;
    struct promises before = imposed_promises(&asking->census, geteuid(), &uuid, card_bytes);
    struct promises after = before;
    /* One that is older than the ceilings gets no more than they allow, and must not wait for it.
     */
    const struct limits *most = &site_ceilings(site)->limits;
    if (!census_find(&asking->census, geteuid(), asking->promisee.name, &uuid))
        after.bytes += min_u64(limits_quota_bytes(&asking->promisee.limits, card_bytes),
                               limits_quota_bytes(most, card_bytes));
    if (!census_find(&asking->census, geteuid(), asking->guarantor.name, &uuid))
        after.guarantee_ppm += min_u64(asking->guarantor.limits.guarantee_ppm, most->guarantee_ppm);
    return ceilings_check_growth(site, before, after, card_bytes, asking->request->oversubscribe,
                                 error);
}

bool headroom_check_promises(const struct request *request, const struct tenancy *tenancy,
                             const struct ticket *own, struct gpu_choice *gpus, struct error *error)
{
    if (!ceilings_bound_promises(&request->site))
        return true;
    struct asking asking = {.request = request,
                            .promisee = ledger_spec(tenancy_promisee(tenancy)),
                            .guarantor = ledger_spec(tenancy_guarantor(tenancy))};
    bool fits = census_take(&asking.census, request->state_dir, own, NULL, NULL, error) &&
                check_cards(gpus, promises_are_within, &asking, error);
    census_free(&asking.census);
    return fits;
}

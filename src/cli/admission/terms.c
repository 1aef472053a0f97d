#include "cli/admission/terms.h"

#include "config/site.h"
#include "config/text.h"

#include <stdio.h>

#define TINY_CARD_BYTES (UINT64_C(1) << 20)
#define HUGE_CARD_BYTES (UINT64_C(1) << 50)

static uint32_t within_cap(uint32_t ppm, const struct limits *limits)
{
    return limits->compute_ppm && limits->compute_ppm < ppm ? limits->compute_ppm : ppm;
}

static uint32_t inherited_guarantee(const struct limits *limits, const struct lineage *lineage)
{
    uint32_t ppm = within_cap(lineage->outer[0].limits.guarantee_ppm, limits);
    for (size_t i = 0; i < lineage->count; i++)
        ppm = within_cap(ppm, &lineage->outer[i].limits);
    return ppm;
}

_Static_assert(INHERITED_MEMORY == 1 << LIMIT_MEMORY && INHERITED_COMPUTE == 1 << LIMIT_COMPUTE &&
                   INHERITED_GUARANTEE == 1 << LIMIT_GUARANTEE &&
                   INHERITED_PRIORITY == 1 << LIMIT_PRIORITY && INHERITED_SMS == 1 << LIMIT_SMS,
               "bit i is row i of the table");

void terms_apply(const struct terms *terms, const struct lineage *lineage, struct tenant_spec *spec)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        uint32_t bit = UINT32_C(1) << i;
        if (terms->sources[i]) {
            option->copy(&spec->limits, &terms->limits);
            /* To have no guarantee is tighter than the parent's, and any other "none" is looser. */
            bool is_own = limit_is_set(option, &terms->limits) || i == LIMIT_GUARANTEE;
            spec->inherited = is_own ? spec->inherited & ~bit : spec->inherited | bit;
        }
        if (lineage->count && (spec->inherited & bit))
            option->copy(&spec->limits, &lineage->outer[0].limits);
    }
    if (lineage->count == 0)
        spec->inherited = 0;
    if (spec->inherited & INHERITED_GUARANTEE)
        spec->limits.guarantee_ppm = inherited_guarantee(&spec->limits, lineage);
}

struct tenant_spec terms_new_tenant(const struct terms *terms, const struct lineage *lineage)
{
    struct tenant_spec spec = {.inherited = INHERITED_MEMORY | INHERITED_COMPUTE |
                                            INHERITED_GUARANTEE | INHERITED_PRIORITY |
                                            INHERITED_SMS};
    memcpy(spec.parent, lineage->outer[0].name, sizeof spec.parent);
    terms_apply(terms, lineage, &spec);
    return spec;
}

bool terms_check_fit(const struct terms *terms, const struct gpu_choice *gpus, struct error *error)
{
    const char *source = terms->sources[LIMIT_MEMORY];
    return !source || gpus_check_quota(gpus, &terms->limits, source, error);
}

bool terms_check_same(const struct terms *terms, const struct tenant_spec *tenant,
                      struct error *error)
{
    struct limits recorded = limits_spelt_out(&tenant->limits);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (!terms->sources[i] || terms->is_default[i] ||
            limit_equal(option, &terms->limits, &recorded))
            continue;
        return fail(error,
                    "%s: tenant %s is running with different limits (%s, not %s); leave it out to "
                    "join the tenant as it is, or choose another name",
                    terms->sources[i], quote(tenant->name).text,
                    limit_describe(option, &recorded).text,
                    limit_format(option, &terms->limits).text);
    }
    return true;
}

static bool looser_on(const struct limit_option *option, const struct limits *inner,
                      const struct limits *outer, uint64_t card_bytes)
{
    return option->amount(inner, card_bytes) > option->amount(outer, card_bytes);
}

/* With no card to tell, a size and a percentage cannot be compared. Letting them pass is safe,
 * because the library charges the enclosing tenant as well. */
static bool looser(const struct limit_option *option, const struct limits *inner,
                   const struct limits *outer, const struct gpu_choice *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        uint64_t card_bytes = gpus->cards[i]->usable_bytes;
        if (card_bytes && looser_on(option, inner, outer, card_bytes))
            return true;
    }
    return looser_on(option, inner, outer, TINY_CARD_BYTES) &&
           looser_on(option, inner, outer, HUGE_CARD_BYTES);
}

static bool check_tighter(const struct terms *terms, const struct tenant_spec *enclosing,
                          const struct gpu_choice *gpus, struct error *error)
{
    bool is_share = enclosing->role == ROLE_SHARE;
    struct limits most = is_share ? site_most_in_share(&enclosing->limits) : enclosing->limits;
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        bool is_set = limit_is_set(option, &most);
        if (terms->sources[i] && option->amount && (is_set || (is_share && i == LIMIT_GUARANTEE)) &&
            looser(option, &terms->limits, &most, gpus))
            return fail(error,
                        "%s: %s is more than the %s of the %s %s; a nested tenant may only tighten "
                        "limits",
                        terms->sources[i], limit_format(option, &terms->limits).text,
                        is_set ? limit_format(option, &most).text : "0%",
                        is_share ? "share" : "enclosing tenant", quote(enclosing->name).text);
    }
    return true;
}

bool terms_check_tighter(const struct terms *terms, const struct lineage *lineage,
                         const struct gpu_choice *gpus, struct error *error)
{
    for (size_t i = 0; i < lineage->count; i++) {
        if (!check_tighter(terms, &lineage->outer[i], gpus, error))
            return false;
    }
    return true;
}

struct source {
    char text[sizeof(struct quoted) + sizeof "tenant "];
};

static struct source source_or_tenant(const char *flag, const char *name)
{
    struct source source;
    (void)snprintf(source.text, sizeof source.text, "%s%s", flag ? flag : "tenant ",
                   flag ? "" : quote(name).text);
    return source;
}

bool terms_check_guarantee(const struct terms *terms, const char *name,
                           const struct lineage *lineage, struct error *error)
{
    uint32_t ppm = terms->limits.guarantee_ppm;
    struct source source = source_or_tenant(terms->sources[LIMIT_GUARANTEE], name);
    /* From the outside in, so that a cap which was inherited is named where it can be raised. */
    for (size_t i = lineage->count; i-- > 0;) {
        const struct tenant_spec *outer = &lineage->outer[i];
        if (!limits_check_guarantee(ppm, source.text, outer->limits.compute_ppm,
                                    source_or_tenant(NULL, outer->name).text, error))
            return false;
    }
    return limits_check_guarantee(ppm, source.text, terms->limits.compute_ppm,
                                  source_or_tenant(terms->sources[LIMIT_COMPUTE], name).text,
                                  error);
}

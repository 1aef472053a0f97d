#include "cli/admission/ceilings.h"

#include "cli/sentence.h"

static bool refuse(const struct site *site, const struct terms *terms, size_t limit, size_t ceiling,
                   struct error *error)
{
    struct short_text most = clause_value(site_ceilings(site), ceiling);
    fail(error, "%s: %s is above the ceiling of %s (%s); ", terms->sources[limit],
         limit_format(&limit_options[limit], &terms->limits).text, most.text,
         site_cite(site, CLAUSE_CEILING, ceiling).text);
    if (limit_is_set(&limit_options[ceiling], &site_ceilings(site)->limits))
        sentence_add(error, "use at most %s", most.text);
    else
        sentence_add(error, "leave it out");
    return false;
}

bool ceilings_check_terms(const struct site *site, const struct terms *terms, bool concurrent,
                          struct error *error)
{
    const struct clauses *ceilings = site_ceilings(site);
    const struct limits *most = &ceilings->limits;
    if (clause_holds(ceilings, LIMIT_SMS) && limits_have_sms(&terms->limits) &&
        !most->sms_ppm != !terms->limits.sms_ppm)
        return fail(error, "%s: give %s, as the ceiling of %s is (%s)", terms->sources[LIMIT_SMS],
                    most->sms_ppm ? "a percentage" : "a count",
                    clause_value(ceilings, LIMIT_SMS).text,
                    site_cite(site, CLAUSE_CEILING, LIMIT_SMS).text);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        if (clause_holds(ceilings, i) && limit_exceeds(i, &terms->limits, most))
            return refuse(site, terms, i, i, error);
    }
    if (most->compute_ppm && terms->limits.guarantee_ppm > most->compute_ppm)
        return refuse(site, terms, LIMIT_GUARANTEE, LIMIT_COMPUTE, error);
    return !concurrent || !clause_holds(ceilings, LIMIT_SMS) ||
           fail(error,
                "--concurrent: tenants that run at the same moment could together pass the ceiling "
                "of %s on SMs (%s); leave it out",
                clause_value(ceilings, LIMIT_SMS).text,
                site_cite(site, CLAUSE_CEILING, LIMIT_SMS).text);
}

bool ceilings_check_quota(const struct site *site, const struct terms *terms, uint64_t card_bytes,
                          struct error *error)
{
    uint64_t most_bytes = limits_quota_bytes(&site_ceilings(site)->limits, card_bytes);
    return !most_bytes || !card_bytes ||
           limits_quota_bytes(&terms->limits, card_bytes) <= most_bytes ||
           refuse(site, terms, LIMIT_MEMORY, LIMIT_MEMORY, error);
}

bool ceilings_check_growth(const struct site *site, struct promises before, struct promises after,
                           uint64_t card_bytes, bool oversubscribes, struct error *error)
{
    const struct clauses *ceilings = site_ceilings(site);
    uint64_t most_bytes = limits_quota_bytes(&ceilings->limits, card_bytes);
    if (clause_holds(ceilings, LIMIT_GUARANTEE) &&
        after.guarantee_ppm > max_u64(before.guarantee_ppm, ceilings->limits.guarantee_ppm))
        return fail(error,
                    "the guarantees of one user's tenants on a GPU may add up to %s (%s), and %s "
                    "more beside their %s would pass that",
                    clause_value(ceilings, LIMIT_GUARANTEE).text,
                    site_cite(site, CLAUSE_CEILING, LIMIT_GUARANTEE).text,
                    format_percent((uint32_t)(after.guarantee_ppm - before.guarantee_ppm)).text,
                    format_percent((uint32_t)before.guarantee_ppm).text);
    return oversubscribes || !most_bytes || after.bytes <= max_u64(before.bytes, most_bytes) ||
           fail(error,
                "the quotas of one user's tenants on a GPU may add up to %s (%s), and %s more "
                "beside their %s would pass that",
                format_bytes(most_bytes).text, site_cite(site, CLAUSE_CEILING, LIMIT_MEMORY).text,
                format_bytes(after.bytes - before.bytes).text, format_bytes(before.bytes).text);
}

#include "tenant/bounds.h"

#include "base/log.h"
#include "ledger/imposed.h"
#include "tenant/session.h"

#include <stdio.h>

/* Constant once the session has joined. */
static struct {
    bool holds;
    uint32_t ppm;
    struct citation source;
    char directory[PATH_MAX];
} most_guarantee;

/* It may have been started before the ceiling, or by a release that reads no such file. */
static bool check_sms(const struct site *site, struct error *error)
{
    const struct clauses *ceilings = site_ceilings(site);
    bool within = !clause_holds(ceilings, LIMIT_SMS);
    for (int level = 0; !session.concurrent && level < session.levels; level++) {
        struct limits limits = session_limits(level);
        within |= limits_have_sms(&limits) && !limit_exceeds(LIMIT_SMS, &limits, &ceilings->limits);
    }
    return within ||
           fail(error, "tenant '%s' can use more SMs than your ceiling of %s (%s); start it again",
                ledger_spec(&session.presences[0].ledger).name,
                clause_value(ceilings, LIMIT_SMS).text,
                site_cite(site, CLAUSE_CEILING, LIMIT_SMS).text);
}

bool bounds_join_ceiling(const struct site *site, const char *directory, struct error *error)
{
    const struct clauses *ceilings = site_ceilings(site);
    if (!site_has_ceiling(site)) {
        if (site->file.exists)
            imposed_lift_ceiling(directory);
        return true;
    }
    if (!check_sms(site, error) || !imposed_open_ceiling(&session.presences[session.levels].ledger,
                                                         directory, &ceilings->limits, error))
        return false;
    session.levels++;
    most_guarantee.holds = clause_holds(ceilings, LIMIT_GUARANTEE) &&
                           (!session.in_share || site_share_is_variables(site));
    most_guarantee.ppm = ceilings->limits.guarantee_ppm;
    most_guarantee.source = site_cite(site, CLAUSE_CEILING, LIMIT_GUARANTEE);
    (void)snprintf(most_guarantee.directory, sizeof most_guarantee.directory, "%s", directory);
    return true;
}

/* Tenants that race each see the other, so at worst they keep less than they could. */
static uint32_t guarantee_left_ppm(const char *guarantor, const struct gpu_uuid *uuid)
{
    struct census census = {0};
    struct error ignored;
    uint64_t others_ppm = WHOLE_PPM;
    if (census_take(&census, most_guarantee.directory, NULL, NULL, NULL, &ignored)) {
        const struct holding *own = census_find(&census, session.uid, guarantor, uuid);
        others_ppm = excess_u64(imposed_promises(&census, session.uid, uuid, 0).guarantee_ppm,
                                own ? own->spec.limits.guarantee_ppm : 0);
    }
    census_free(&census);
    return (uint32_t)excess_u64(most_guarantee.ppm, others_ppm);
}

/* Inner guarantees are parts of the outermost, and must not outlast it. */
static void fit_guarantee(const struct gpu_uuid *uuid)
{
    bool is_outermost = true;
    uint32_t left_ppm = 0;
    for (int level = session.tenant_levels; level-- > 0;) {
        struct ledger *ledger = &session.presences[level].ledger;
        struct tenant_spec spec = ledger_spec(ledger);
        if (!spec.limits.guarantee_ppm)
            continue;
        if (is_outermost)
            left_ppm = guarantee_left_ppm(spec.name, uuid);
        if (spec.limits.guarantee_ppm > left_ppm) {
            log_line(LOG_WARN,
                     "the guarantee of tenant '%s' is lowered from %s to %s, since your tenants "
                     "together may have %s (%s)",
                     spec.name, format_percent(spec.limits.guarantee_ppm).text,
                     format_percent(left_ppm).text, format_percent(most_guarantee.ppm).text,
                     most_guarantee.source.text);
            spec.limits.guarantee_ppm = left_ppm;
            control_set_limits(ledger, &spec.limits, spec.inherited);
        }
        is_outermost = false;
    }
}

/* A size and a percentage could not be compared until now. */
static void warn_of_quota(const struct device *device, uint64_t card_bytes)
{
    uint64_t quota_bytes = account_quota_bytes(&device->accounts[0]);
    int first_imposed = session.tenant_levels - session.in_share;
    for (int level = first_imposed; quota_bytes <= card_bytes && level < device->levels; level++) {
        uint64_t most_bytes = account_quota_bytes(&device->accounts[level]);
        if (most_bytes && quota_bytes > most_bytes)
            log_line(LOG_WARN, "the memory quota of %s is more than the %s that %s allows",
                     format_bytes(quota_bytes).text, format_bytes(most_bytes).text,
                     level < session.tenant_levels ? "its share" : LIMITS_FILE_PATH);
    }
}

void bounds_meet_device(const struct device *device, uint64_t card_bytes)
{
    warn_of_quota(device, card_bytes);
    if (most_guarantee.holds)
        fit_guarantee(&device->uuid);
}

enum priority bounds_priority(enum priority asked)
{
    enum priority most = PRIORITY_HIGH;
    if (session.in_share && !session_limits(session.tenant_levels - 1).priority)
        most = PRIORITY_NORMAL;
    if (session.levels > session.tenant_levels) {
        enum priority ceiling = session_limits(session.tenant_levels).priority;
        most = ceiling && ceiling < most ? ceiling : most;
    }
    return asked < most ? asked : most;
}

#include "tenant/levels.h"

#include "ledger/imposed.h"
#include "ledger/sole.h"
#include "tenant/bounds.h"
#include "tenant/identity.h"
#include "tenant/session.h"

#include <string.h>

static void add_level(void)
{
    struct tenant_spec recorded = ledger_spec(&session.presences[session.levels++].ledger);
    session.concurrent |= recorded.concurrent;
    session.in_share = recorded.role == ROLE_SHARE;
    session.tenant_levels = session.levels;
}

/* Stops short of `share`, which is added whether the parents lead to it or not. */
static bool open_tenants(const char *directory, struct tenant_spec spec, const char *share,
                         struct error *error)
{
    while (spec.name[0] && strcmp(spec.name, share) != 0) {
        if (session.levels == LEDGER_MOST_NESTED + !share[0])
            return fail(error, "tenants are nested more than %d deep", LEDGER_MOST_NESTED);
        struct ledger *ledger = &session.presences[session.levels].ledger;
        bool absent = false;
        /* A parent that has ended binds nobody, and our own limits are at least as tight. */
        if (!ledger_open(ledger, directory, &spec,
                         session.levels ? LEDGER_JOIN : LEDGER_JOIN_OR_CREATE, &absent, error))
            return absent;
        add_level();
        memcpy(spec.name, ledger_spec(ledger).parent, sizeof spec.name);
    }
    return true;
}

static bool has_or_had(const struct tenant_spec *tenant, const struct limits *limits)
{
    return limits_equal(limits, &tenant->limits) || limits_equal(limits, &tenant->first_limits);
}

static void warn_of_variables(const struct limits *variables, const struct limits *fitted,
                              const struct error *lowered)
{
    struct tenant_spec own = ledger_spec(&session.presences[0].ledger);
    if (!limits_any(variables) || has_or_had(&own, variables))
        return;
    if (!has_or_had(&own, fitted) &&
        !(own.role == ROLE_SHARE && limits_repeat(fitted, &own.limits)))
        log_line(LOG_WARN,
                 "tenant '%s' is running with other limits than this process's "
                 "variables ask for; the tenant's limits apply",
                 own.name);
    else if (lowered->text[0])
        log_line(LOG_WARN, "%s", lowered->text);
}

/* A job is one user's, and any other could take its name and so keep its owner out. */
static bool claim_share(const struct site *site, const char *directory, const struct ledger *share,
                        struct error *error)
{
    if (!site_share_is_variables(site))
        return sole_claim(SHARE_PATH, share, error);
    return !site->share_is_hami || !site->hami.is_identified ||
           sole_claim_in(directory, share, error);
}

bool levels_open(const struct config *config, const struct site *site, struct error *error)
{
    static struct ledger share;
    const char *directory = ledger_directory(site_state_dir(site, config->state_dir));
    site_warn_of_state_dir(site, directory);
    /* First, so that nothing nested in it ever shows without it. */
    if (site->has_share && !imposed_open_share(&share, directory, site->share.name, site->share.job,
                                               &site->share.limits, error))
        return false;
    if (site->has_share && !claim_share(site, directory, &share, error)) {
        ledger_close(&share);
        return false;
    }

    struct error lowered;
    struct limits share_limits = site->has_share ? control_limits(&share) : (struct limits){0};
    struct tenant_spec spec = identity_of_process(config, site, &share_limits, &lowered);
    if (!open_tenants(directory, spec, site->share.name, error))
        return false;
    if (site->has_share) {
        session.presences[session.levels].ledger = share;
        add_level();
    }
    warn_of_variables(&config->limits, &spec.limits, &lowered);
    return bounds_join_ceiling(site, directory, error);
}

#include "ledger/imposed.h"

#include "base/log.h"
#include "ledger/control.h"

bool imposed_open_share(struct ledger *ledger, const char *directory,
                        const char name[TENANT_NAME_BYTES], const char job[JOB_ID_BYTES],
                        const struct limits *limits, struct error *error)
{
    struct tenant_spec spec = {.limits = *limits, .role = ROLE_SHARE};
    memcpy(spec.name, name, sizeof spec.name);
    memcpy(spec.job, job, sizeof spec.job);
    if (!ledger_open(ledger, directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, error))
        return false;
    struct tenant_spec recorded = ledger_spec(ledger);
    if (recorded.role != ROLE_SHARE) {
        ledger_close(ledger);
        return fail(error,
                    "the share's name, '%s', is taken by a tenant that was started outside it; end "
                    "that tenant, or give the share another name",
                    name);
    }
    if (!limits_equal(limits, &recorded.first_limits) && !limits_equal(limits, &recorded.limits))
        log_line(LOG_WARN,
                 "tenant '%s' was started with other limits than it is given now; they apply "
                 "until its last process ends",
                 name);
    return true;
}

static void update(struct ledger *ledger, const struct limits *limits)
{
    struct limits recorded = control_limits(ledger);
    if (!limits_equal(&recorded, limits))
        control_set_limits(ledger, limits, 0);
}

bool imposed_open_ceiling(struct ledger *ledger, const char *directory, const struct limits *limits,
                          struct error *error)
{
    struct tenant_spec spec = {.name = CEILING_NAME, .limits = *limits, .role = ROLE_CEILING};
    spec.limits.sms_count = spec.limits.sms_ppm = 0;
    if (!ledger_open(ledger, directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, error))
        return false;
    update(ledger, &spec.limits);
    return true;
}

void imposed_lift_ceiling(const char *directory)
{
    struct tenant_spec spec = {.name = CEILING_NAME, .role = ROLE_CEILING, .by_file_only = true};
    struct ledger ledger;
    struct error ignored;
    if (ledger_open(&ledger, directory, &spec, LEDGER_JOIN, NULL, &ignored))
        update(&ledger, &spec.limits);
    ledger_close(&ledger);
}

struct promises imposed_promises(const struct census *census, uint32_t uid,
                                 const struct gpu_uuid *uuid, uint64_t card_bytes)
{
    struct promises promises = {0};
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        const struct limits *limits = &holding->spec.limits;
        if (holding->uid != uid || !gpu_uuid_equal(&holding->uuid, uuid))
            continue;
        if (!holding->covered)
            promises.bytes += min_u64(limits_quota_bytes(limits, card_bytes), card_bytes);
        if (!holding->guarantee_covered)
            promises.guarantee_ppm += limits->guarantee_ppm;
    }
    return promises;
}

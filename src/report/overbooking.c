#include "report/overbooking.h"

#include "base/format.h"
#include "base/log.h"
#include "report/label.h"

#include <unistd.h>

static bool is_of(const struct holding *holding, uint32_t uid, const char *name)
{
    return holding->uid == uid && strcmp(holding->spec.name, name) == 0;
}

/* One line, for the card on which the sum is largest. Returns the parent's name, or "". */
static const char *warn_of(const struct census *census, uint32_t uid, const char *name)
{
    const struct tenant_spec *spec = NULL;
    uint64_t ppm = 0;
    for (size_t i = 0; i < census->holding_count; i++) {
        if (is_of(&census->holdings[i], uid, name)) {
            spec = &census->holdings[i].spec;
            ppm = max_u64(ppm, census_sponsored_ppm(census, &census->holdings[i]));
        }
    }
    if (spec && ppm > spec->limits.guarantee_ppm)
        log_line(LOG_WARN,
                 "warning: the guarantees nested in tenant '%s' of %s add up to %s, more than its "
                 "%s, and so act as weights within that",
                 label_of(name, TENANT_NAME_BYTES).text, label_of_user(uid).text,
                 format_percent((uint32_t)min_u64(ppm, UINT32_MAX)).text,
                 format_percent(spec->limits.guarantee_ppm).text);
    return spec ? spec->parent : "";
}

/* A tenant's holdings are side by side. */
void overbooking_warn_of_all(const struct census *census)
{
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        if (!holding->unrecorded &&
            (i == 0 || !is_of(holding - 1, holding->uid, holding->spec.name)))
            warn_of(census, holding->uid, holding->spec.name);
    }
}

void overbooking_warn_around(const char *directory, const char *name)
{
    struct census census = {0};
    struct error ignored; /* what the command came for is done */
    bool taken = census_take(&census, directory, NULL, NULL, NULL, &ignored);
    for (size_t level = 0; taken && name[0] && level < LEDGER_MOST_LEVELS; level++)
        name = warn_of(&census, geteuid(), name);
    census_free(&census);
}

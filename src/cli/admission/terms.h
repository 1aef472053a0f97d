/* The limits that a command asks for, held against each other, the card and existing tenants. */
#ifndef TRANCHE_CLI_ADMISSION_TERMS_H
#define TRANCHE_CLI_ADMISSION_TERMS_H

#include "cli/admission/gpus.h"
#include "config/options.h"
#include "ledger/ledger.h"

struct terms {
    struct limits limits;
    const char *sources[LIMIT_OPTION_COUNT]; /* the flag or variable; NULL when not asked for */
    bool is_default[LIMIT_OPTION_COUNT]; /* for a new tenant only, and asks nothing of another */
};

/* The tenants that one is nested in, innermost first. */
struct lineage {
    size_t count;
    struct tenant_spec outer[LEDGER_MOST_LEVELS];
};

/* Gives a tenant what is asked for; a limit with a source and no value is removed. What it inherits
 * is taken from its parent anew, a guarantee only as far as the caps allow. A limit of its own
 * stays even if the parent's is tighter, since the library heeds both. */
void terms_apply(const struct terms *terms, const struct lineage *lineage,
                 struct tenant_spec *spec);

/* A tenant, with no name yet, that inherits all that is not asked for. */
struct tenant_spec terms_new_tenant(const struct terms *terms, const struct lineage *lineage);

bool terms_check_fit(const struct terms *terms, const struct gpu_choice *gpus, struct error *error);

/* Every limit asked for must be the tenant's. */
bool terms_check_same(const struct terms *terms, const struct tenant_spec *tenant,
                      struct error *error);

/* No limit asked for may allow more than an enclosing tenant's. SMs are not looked at. */
bool terms_check_tighter(const struct terms *terms, const struct lineage *lineage,
                         const struct gpu_choice *gpus, struct error *error);

/* The guarantee may be above no cap, its own or an enclosing tenant's. A limit that has no source
 * is said to be that of the tenant `name`. */
bool terms_check_guarantee(const struct terms *terms, const char *name,
                           const struct lineage *lineage, struct error *error);

#endif

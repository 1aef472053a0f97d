/* The limits that a run asks for, held against the card and against existing tenants. */
#ifndef TRANCHE_CLI_RUN_TERMS_H
#define TRANCHE_CLI_RUN_TERMS_H

#include "cli/admission/gpus.h"
#include "cli/run/request.h"
#include "config/options.h"
#include "ledger/ledger.h"

struct terms {
    struct limits limits;
    const char *sources[LIMIT_OPTION_COUNT]; /* the flag or variable; NULL when not asked for */
};

/* Flags, then variables. `enclosing` is NULL unless the run is nested; a variable that only repeats
 * one of its limits was set by the outer run, and asks for nothing. */
struct terms terms_of(const struct request *request, const struct limits *enclosing);

bool terms_check_fit(const struct terms *terms, const struct gpu_choice *gpus, struct error *error);

/* Every limit asked for must be the tenant's. */
bool terms_check_same(const struct terms *terms, const struct tenant_spec *tenant,
                      struct error *error);

/* No limit asked for may allow more than the enclosing tenant's. */
bool terms_check_tighter(const struct terms *terms, const struct tenant_spec *enclosing,
                         const struct gpu_choice *gpus, struct error *error);

#endif

/* Changing shares. A share file is staged before the spec names it, and removed after. */
#ifndef TRANCHE_CLI_CDI_SHARES_H
#define TRANCHE_CLI_CDI_SHARES_H

#include "cli/cdi/request.h"
#include "cluster/cdi/spec.h"

struct cdi_job {
    const struct cdi_request *request;
    struct stage stage;
    struct spec spec;
};

/* Writes the spec or prints the arguments, as the request says. */
bool shares_define(struct cdi_job *job, struct error *error);

bool shares_remove(struct cdi_job *job, struct error *error);
bool shares_refresh(struct cdi_job *job, struct error *error);

#endif

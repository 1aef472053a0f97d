/* The tenant that a process belongs to. */
#ifndef TRANCHE_TENANT_IDENTITY_H
#define TRANCHE_TENANT_IDENTITY_H

#include "config/config.h"
#include "config/site.h"
#include "ledger/ledger.h"

/* The tenant to join or make. In a share, that is the share's own unless the variables ask for more
 * than to repeat it. `share` and `note` are as for site_fit.
 *
 * One with no name is named after the topmost ancestor that was started with the library and the
 * same limits, so that workers share their parent's allowance though nothing in their environment
 * was changed. An orphan has no such ancestor, and joins the tenant whose lease it inherited. */
struct tenant_spec identity_of_process(const struct config *config, const struct site *site,
                                       const struct limits *share, struct error *note);

/* Whether the process is an MPS server, which runs only its clients' work and is no tenant. Only a
 * system-wide preload gets into one. A program that only has the name, and that root did not
 * install, is none. */
bool identity_is_mps_server(void);

#endif

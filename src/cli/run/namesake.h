/* A waiter is not yet a tenant, so nothing else keeps its name from being taken on other terms. */
#ifndef TRANCHE_CLI_RUN_NAMESAKE_H
#define TRANCHE_CLI_RUN_NAMESAKE_H

#include "cli/run/request.h"

/* Refuses to make a tenant that a run of this user waits to make with different limits. That run
 * would lose its wait, and one that meant to join it would start without its limits. */
bool namesake_check(const struct request *request, const struct limits *limits,
                    struct error *error);

#endif

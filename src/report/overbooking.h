/* Warnings of nested guarantees that add up to more than the one that they were given out of. They
 * take nothing from other families, and so are admitted. */
#ifndef TRANCHE_REPORT_OVERBOOKING_H
#define TRANCHE_REPORT_OVERBOOKING_H

#include "ledger/census.h"

void overbooking_warn_of_all(const struct census *census);

/* Of our own tenant of that name, and of those that it is nested in. */
void overbooking_warn_around(const char *directory, const char *name);

#endif

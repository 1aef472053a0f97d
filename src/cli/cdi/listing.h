#ifndef TRANCHE_CLI_CDI_LISTING_H
#define TRANCHE_CLI_CDI_LISTING_H

#include "cluster/cdi/spec.h"

/* Prints the spec's shares, and then those that are only staged. */
bool cdi_list(const struct spec *spec, const struct stage *stage, struct error *error);

#endif

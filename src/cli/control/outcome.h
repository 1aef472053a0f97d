/* The one line in which a command says what it has done to a tenant. */
#ifndef TRANCHE_CLI_CONTROL_OUTCOME_H
#define TRANCHE_CLI_CONTROL_OUTCOME_H

#include "base/error.h"

/* From here on, output that cannot be written does not end the program. */
void outcome_expect(void);

/* On stdout, or failing that on stderr. The change stands either way, so that is no failure. */
void outcome_say(const struct error *line);

#endif

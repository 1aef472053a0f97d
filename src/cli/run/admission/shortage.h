/* Telling the user why a quota does not fit, from the latest survey. */
#ifndef TRANCHE_CLI_RUN_ADMISSION_SHORTAGE_H
#define TRANCHE_CLI_RUN_ADMISSION_SHORTAGE_H

#include "cli/run/admission/survey.h"

/* Sets the error to who holds what, and the ways on. `source` is the flag or variable that gave the
 * quota, or NULL if it is that of a running tenant. Returns false. */
bool shortage_refuse(const struct survey *survey, const char *source, struct error *error);

/* Says on stderr what the run waits for. */
void shortage_announce(const struct survey *survey);

/* Adds what would fit today to the refusal of a quota that is beyond this card. */
void shortage_add_room(const struct survey *survey, const struct card *card, struct error *error);

#endif

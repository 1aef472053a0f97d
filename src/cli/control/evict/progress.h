/* What the user sees of a long move, and the signals that ask to end it. A thread looks after both,
 * since one call of the driver's can take a minute and must not be disturbed. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_PROGRESS_H
#define TRANCHE_CLI_CONTROL_EVICT_PROGRESS_H

#include "base/error.h"

/* Before any other thread starts. From here on, the first signal that would end the program is
 * only noted, and the second ends it. */
bool progress_begin(struct error *error);

/* On stderr: one line that is kept up to date on a terminal, and else a line each time. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_clear(void);

/* False, with the error set, once a signal has been noted. */
bool progress_may_go_on(struct error *error);

/* If a signal was noted, prints the error and ends the program by that signal. */
void progress_end(const struct error *error);

#endif

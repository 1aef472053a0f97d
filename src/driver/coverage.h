/* Which of the driver's functions limits must cover, judged by name and driver/hooks_exempt.h. */
#ifndef TRANCHE_DRIVER_COVERAGE_H
#define TRANCHE_DRIVER_COVERAGE_H

#include <stdbool.h>

enum {
    COVERAGE_NEWEST_VERSION = 13020 /* the tables list every function up to this one */
};

/* Whether the name is that of a kind, or of any variant of a hooked function. */
bool coverage_is_needed(const char *symbol);

bool coverage_is_exempt(const char *symbol);

/* Needed, and neither hooked nor exempt. */
bool coverage_gap(const char *symbol);

#endif

/* Finding libtranche.so and putting it in LD_PRELOAD. */
#ifndef TRANCHE_CLI_RUN_LIBRARY_H
#define TRANCHE_CLI_RUN_LIBRARY_H

#include "base/error.h"

#include <limits.h>

#define VARIABLE_PRELOAD "LD_PRELOAD"
#define REINSTALL "copy bin/ and lib/ from one build of Tranche again"

struct library {
    char path[PATH_MAX];
    bool shares_space; /* it is of a release that has --sms and --concurrent */
    bool knows_jobs;   /* and of one that reads a batch job's share */
    bool reads_shares; /* and of one that heeds a share file */
};

/* Finds the library beside the program, and checks that the loader will take it: the loader itself
 * would skip a bad one and run the command with no limits. */
bool library_find(struct library *library, struct error *error);

/* For a tenant with --sms or --concurrent, which an older library would not hold to them. */
bool library_check_space(const struct library *library, struct error *error);

/* For a container, in which an older library would hold nothing to its share. */
bool library_check_shares(const struct library *library, struct error *error);

/* Whether this value of LD_PRELOAD, which may be NULL, names any copy of the library. */
bool library_is_listed(const char *preloads);

/* Puts the library first in LD_PRELOAD, in place of any other copy. */
bool library_preload(const char *path, struct error *error);

#endif

/* What the user asked of `run`, in flags and variables. */
#ifndef TRANCHE_CLI_RUN_REQUEST_H
#define TRANCHE_CLI_RUN_REQUEST_H

#include "cli/admission/terms.h"
#include "config/config.h"
#include "config/site.h"

#include <limits.h>

struct request {
    struct limits flags;
    struct limits variables;
    struct site site;
    struct limits defaults; /* see cli/run/headroom.h */
    struct citation default_sources[LIMIT_OPTION_COUNT];
    char name[TENANT_NAME_BYTES];          /* from --name, or empty */
    char name_variable[TENANT_NAME_BYTES]; /* from TRANCHE_NAME, or empty */
    char state_dir[PATH_MAX];
    const char *gpu_list; /* NULL without --gpu */
    bool wait;
    bool oversubscribe;
    bool concurrent;
    bool report;
    bool help; /* nothing else is then filled in */
    char **command;
};

/* Also sets the log level, and TRANCHE_STATE_DIR to its absolute form. */
bool request_read(struct request *request, int argc, char **argv, struct error *error);

/* Flags, then variables, then defaults. `enclosing` is NULL unless the run is nested; a variable
 * that only repeats one of its limits, as it is or as it started, was set by the outer run and asks
 * for nothing. */
struct terms request_terms(const struct request *request, const struct tenant_spec *enclosing);

#endif

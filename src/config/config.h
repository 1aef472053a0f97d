/* Limits and settings as users write them: in flags and in variables. */
#ifndef TRANCHE_CONFIG_CONFIG_H
#define TRANCHE_CONFIG_CONFIG_H

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"

#include <stdbool.h>

#define VARIABLE_NAME "TRANCHE_NAME"
#define VARIABLE_STATE_DIR "TRANCHE_STATE_DIR"
#define VARIABLE_LOG "TRANCHE_LOG"

struct config {
    struct limits limits;
    char name[TENANT_NAME_BYTES]; /* empty when not given */
    const char *state_dir; /* absolute, and points into the environment; NULL when not given */
    enum log_level log_level;
};

/* Reads every TRANCHE_ variable. On failure the error names the variable. */
bool config_from_environment(struct config *config, struct error *error);

/* Whether a NAME=VALUE entry of an environment sets a limit. */
bool config_is_limit_entry(const char *entry);

#endif

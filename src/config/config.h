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
#define VARIABLE_ELIDE "TRANCHE_ELIDE"

struct config {
    struct limits limits;
    char name[TENANT_NAME_BYTES]; /* empty when not given */
    const char *state_dir; /* absolute, and points into the environment; NULL when not given */
    enum log_level log_level;
    bool sends_every_set; /* no call that sets an attribute is kept from the driver */
};

/* Reads every TRANCHE_ variable. On failure the error names the variable. */
bool config_from_environment(struct config *config, struct error *error);

/* The same without holding the limits against each other, for a caller whose flags replace some. */
bool config_read_variables(struct config *config, struct error *error);

/* Reads TRANCHE_LOG alone, and sets the log level. */
bool config_apply_log_level(struct error *error);

/* Whether a NAME=VALUE entry of an environment sets a limit, or tries to: a misspelt or unsupported
 * limit counts, so that it is refused and not passed over. */
bool config_is_limit_entry(const char *entry);

/* Checks a tenant's name and copies it. `source` is the flag or variable that errors name. */
bool config_parse_name(const char *source, const char *text, char name[TENANT_NAME_BYTES],
                       struct error *error);

#endif

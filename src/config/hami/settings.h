/* The texts of HAMi-core's variables, from wherever they are set. */
#ifndef TRANCHE_CONFIG_HAMI_SETTINGS_H
#define TRANCHE_CONFIG_HAMI_SETTINGS_H

#include "config/hami/hami.h"
#include "config/keyfile.h"

/* Each of the two limits has a variable for each card, and then one with no index. */
enum setting_id {
    SETTING_MEMORY_OF_CARD = 0,
    SETTING_MEMORY = SETTING_MEMORY_OF_CARD + HAMI_MOST_CARDS,
    SETTING_COMPUTE_OF_CARD,
    SETTING_COMPUTE = SETTING_COMPUTE_OF_CARD + HAMI_MOST_CARDS,
    SETTING_PORTION,
    SETTING_PRIORITY,
    SETTING_CACHE,

    /* These alone make no tenant. */
    SETTING_POLICY,
    SETTING_OVERSUBSCRIBE,
    SETTING_LOG_LEVEL,
    SETTING_VISIBLE_CARDS,
    SETTING_POD_UID,
    SETTING_CONTAINER_NAME,
    SETTING_COUNT
};

struct setting {
    const char *text;   /* NULL when not set, or blank */
    const char *origin; /* the file that set it; NULL for the environment */
};

struct settings {
    struct setting of[SETTING_COUNT];
    struct keyfile overrides;
    char *first_environment;
};

/* Close them after a failure too. */
bool settings_open(struct settings *settings, struct error *error);
void settings_close(struct settings *settings);

bool settings_ask_for_tenant(const struct settings *settings);

/* The name of a variable that does, or "". */
struct short_text settings_first_to_ask(const struct settings *settings);

/* Puts the variable and its value in front of the error, and returns false. */
bool settings_blame(const struct settings *settings, enum setting_id id, struct error *error);

#endif

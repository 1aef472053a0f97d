/* The values of HAMi-core's variables. An error continues a sentence that starts with the text. */
#ifndef TRANCHE_CONFIG_HAMI_VALUES_H
#define TRANCHE_CONFIG_HAMI_VALUES_H

#include "config/hami/settings.h"

typedef bool (*value_parser)(const char *text, uint64_t *value, struct error *error);

/* Gives 0 for a variable that is not set. The error names the variable. */
bool value_read(const struct settings *settings, enum setting_id id, value_parser parse,
                uint64_t *value, struct error *error);

/* Each of these three may give 0. */
bool value_of_size(const char *text, uint64_t *bytes, struct error *error);
bool value_of_percent(const char *text, uint64_t *ppm, struct error *error);
bool value_of_fraction(const char *text, uint64_t *ppm, struct error *error);

bool value_of_policy(const char *text, uint64_t *uncapped, struct error *error);
bool value_of_switch(const char *text, uint64_t *on, struct error *error);
bool value_of_priority(const char *text, uint64_t *priority, struct error *error);
bool value_of_log_level(const char *text, uint64_t *level, struct error *error);

#endif

/* The one table of limits, from which flags, variables and help derive. */
#ifndef TRANCHE_CONFIG_OPTIONS_H
#define TRANCHE_CONFIG_OPTIONS_H

#include "base/error.h"
#include "base/format.h"
#include "base/limits.h"

#include <stdbool.h>
#include <stdint.h>

#define VARIABLE_PREFIX "TRANCHE_"

struct limit_option {
    const char *flag; /* with its dashes */
    const char *variable;
    const char *argument;
    const char *help;
    const char *unset; /* what it means to give none */

    /* Sets this limit alone. The error gives the cause and the fix, but not the source. */
    bool (*parse)(const char *text, struct limits *limits, struct error *error);

    /* The one spelling that parses back to exactly this value; empty when the limit is not set. */
    struct short_text (*format)(const struct limits *limits);

    /* What the limit allows on a card of this size, to compare by; 0 when it is not set. NULL
     * for SMs, which are compared on the card's split. */
    uint64_t (*amount)(const struct limits *limits, uint64_t card_bytes);

    /* Copies this limit alone, set or not. */
    void (*copy)(struct limits *to, const struct limits *from);

    bool fixed; /* it cannot change while the tenant runs */
};

enum {
    LIMIT_MEMORY,
    LIMIT_COMPUTE,
    LIMIT_GUARANTEE,
    LIMIT_PRIORITY,
    LIMIT_SMS,
    LIMIT_OPTION_COUNT
};

extern const struct limit_option limit_options[LIMIT_OPTION_COUNT];

/* What files and messages call the limit: its flag with no dashes. */
static inline const char *limit_key(const struct limit_option *option)
{
    return option->flag + 2;
}

/* Sets one limit from a user's text. `source` is the flag or variable that errors name. */
bool limit_parse(const struct limit_option *option, const char *source, const char *text,
                 struct limits *limits, struct error *error);

/* As option->format. */
struct short_text limit_format(const struct limit_option *option, const struct limits *limits);

/* The same, with "none" for a limit that is not set. */
struct short_text limit_describe(const struct limit_option *option, const struct limits *limits);

bool limit_is_set(const struct limit_option *option, const struct limits *limits);
bool limit_equal(const struct limit_option *option, const struct limits *a, const struct limits *b);

/* Whether each limit that is set in `some` is the same in `all`. */
bool limits_repeat(const struct limits *some, const struct limits *all);

/* The limits with "normal" for a priority that is not set, to compare by what they mean. */
struct limits limits_spelt_out(const struct limits *limits);

/* Refuses a guarantee above a cap. The sources say where each came from. */
bool limits_check_guarantee(uint32_t guarantee_ppm, const char *guarantee_source, uint32_t cap_ppm,
                            const char *cap_source, struct error *error);

#endif

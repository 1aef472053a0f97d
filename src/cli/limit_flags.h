/* The limits as flags of a command. */
#ifndef TRANCHE_CLI_LIMIT_FLAGS_H
#define TRANCHE_CLI_LIMIT_FLAGS_H

#include "cli/flags.h"
#include "config/options.h"

/* Limit i has the id FLAG_FIRST_LIMIT + i. */
enum {
    FLAG_FIRST_LIMIT = FLAG_FIRST_OWN,
    FLAG_AFTER_LIMITS = FLAG_FIRST_LIMIT + LIMIT_OPTION_COUNT,
    MOST_FLAGS = 16
};

/* Zero it, and set the command's other flags from flags[LIMIT_OPTION_COUNT] on. */
struct limit_flags {
    struct option flags[MOST_FLAGS + 1];
    const char *seen[MOST_FLAGS];
    const struct option *flag; /* the one last read */
    const char *value;         /* its value, or "" */
};

/* As flags_next. It also refuses a flag that is given twice with different values. */
int limit_flags_next(struct limit_flags *reader, int argc, char **argv, struct error *error);

/* The row of the flag last read, or NULL if it is not a limit. */
const struct limit_option *limit_flags_option(const struct limit_flags *reader);

void limit_flags_print_option(const struct limit_option *option);

/* For a tenant's start, it lists every limit with its default; else those that can change. */
void limit_flags_print_help(bool at_start);

#endif

#include "cli/limit_flags.h"

#include <stdio.h>
#include <string.h>

static void list_limits(struct option *flags)
{
    for (int i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *limit = &limit_options[i];
        flags[i] = (struct option){limit->flag + strlen("--"), required_argument, NULL,
                                   FLAG_FIRST_LIMIT + i};
    }
}

int limit_flags_next(struct limit_flags *reader, int argc, char **argv, struct error *error)
{
    list_limits(reader->flags);
    int id = flags_next(argc, argv, reader->flags, error);
    if (id < FLAG_FIRST_OWN)
        return id;
    size_t i = 0;
    while (reader->flags[i].val != id)
        i++;
    reader->flag = &reader->flags[i];
    reader->value = optarg ? optarg : "";
    return flags_keep_value(reader->flag->name, reader->value, &reader->seen[i], error)
               ? id
               : FLAG_REFUSED;
}

const struct limit_option *limit_flags_option(const struct limit_flags *reader)
{
    int id = reader->flag->val;
    return id < FLAG_AFTER_LIMITS ? &limit_options[id - FLAG_FIRST_LIMIT] : NULL;
}

void limit_flags_print_option(const struct limit_option *option)
{
    char usage[64];
    (void)snprintf(usage, sizeof usage, "%s %s", option->flag, option->argument);
    printf("  %-18s%s\n", usage, option->help);
}

void limit_flags_print_help(bool at_start)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (option->fixed && !at_start)
            continue;
        limit_flags_print_option(option);
        if (at_start)
            printf("  %-18s(default: $%s, else %s)\n", "", option->variable, option->unset);
    }
}

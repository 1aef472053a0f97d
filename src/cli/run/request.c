#include "cli/run/request.h"

#include "cli/limit_flags.h"
#include "cli/state_dir.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FLAG_NAME = FLAG_AFTER_LIMITS,
    FLAG_GPU,
    FLAG_REPORT,
    FLAG_WAIT,
    FLAG_OVERSUBSCRIBE,
    FLAG_CONCURRENT
};

static bool apply(struct request *request, const struct limit_flags *reader, struct error *error)
{
    const struct limit_option *limit = limit_flags_option(reader);
    const char *value = reader->value;
    if (limit)
        return limit_parse(limit, limit->flag, value, &request->flags, error);
    switch (reader->flag->val) {
    case FLAG_NAME:
        return config_parse_name("--name", value, request->name, error);
    case FLAG_GPU:
        request->gpu_list = value;
        return true;
    case FLAG_WAIT:
        request->wait = true;
        return true;
    case FLAG_OVERSUBSCRIBE:
        request->oversubscribe = true;
        return true;
    case FLAG_REPORT:
        request->report = true;
        return true;
    default:
        request->concurrent = true;
        return true;
    }
}

/* `run python train.py --memory 8G` must not run with no limit because the flag came late. */
static bool refuse_late_limits(char **command, struct error *error)
{
    for (char **word = command + 1; *word; word++) {
        for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
            const char *flag = limit_options[i].flag;
            if (span_equals((struct span){*word, strcspn(*word, "=")}, span_of(flag)))
                return fail(error,
                            "%s comes after %s, so it would set no limit; move it before the "
                            "command, or put -- before the command if it is the command's own",
                            flag, quote(command[0]).text);
        }
    }
    return true;
}

static bool read_flags(struct request *request, int argc, char **argv, struct error *error)
{
    struct limit_flags reader = {
        .flags = {
            [LIMIT_OPTION_COUNT] = {"name", required_argument, NULL, FLAG_NAME},
            {"gpu", required_argument, NULL, FLAG_GPU},
            {"report", no_argument, NULL, FLAG_REPORT},
            {"help", no_argument, NULL, FLAG_HELP},
            {"wait", no_argument, NULL, FLAG_WAIT},
            {"oversubscribe", no_argument, NULL, FLAG_OVERSUBSCRIBE},
            {"concurrent", no_argument, NULL, FLAG_CONCURRENT},
        }};
    for (int id; (id = limit_flags_next(&reader, argc, argv, error)) != FLAGS_END;) {
        request->help = id == FLAG_HELP;
        if (id == FLAG_REFUSED || request->help)
            return request->help;
        if (!apply(request, &reader, error))
            return false;
    }
    if (request->wait && request->oversubscribe)
        return fail(error, "--wait queues until there is room, and --oversubscribe starts at once "
                           "although there is none; keep one");
    if (optind == argc)
        return fail(error, "no command to run; give one after --, as in "
                           "'tranche run --memory 8G -- python train.py'");
    request->command = argv + optind;
    return strcmp(argv[optind - 1], "--") == 0 || refuse_late_limits(request->command, error);
}

static bool read_variables(struct request *request, struct error *error)
{
    struct config config;
    if (!config_apply_log_level(error) || !site_read(&request->site, geteuid(), error) ||
        !state_dir_of_site(&request->site, request->state_dir, error))
        return false;
    if (setenv(VARIABLE_STATE_DIR, request->state_dir, 1) != 0)
        return fail(error, "cannot set " VARIABLE_STATE_DIR ": %m");
    if (!config_read_variables(&config, error))
        return false;
    request->variables = config.limits;
    memcpy(request->name_variable, config.name, sizeof config.name);
    share_qualify(&request->site.share, request->name_variable);
    share_qualify(&request->site.share, request->name);
    return true;
}

bool request_read(struct request *request, int argc, char **argv, struct error *error)
{
    *request = (struct request){0};
    return read_flags(request, argc, argv, error) &&
           (request->help || read_variables(request, error));
}

static bool repeats(const struct limit_option *option, const struct limits *variables,
                    const struct tenant_spec *enclosing)
{
    return enclosing && (limit_equal(option, variables, &enclosing->limits) ||
                         limit_equal(option, variables, &enclosing->first_limits));
}

struct terms request_terms(const struct request *request, const struct tenant_spec *enclosing)
{
    struct terms terms = {.limits = request->flags};
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (limit_is_set(option, &request->flags)) {
            terms.sources[i] = option->flag;
        } else if (limit_is_set(option, &request->variables) &&
                   !repeats(option, &request->variables, enclosing)) {
            terms.sources[i] = option->variable;
            option->copy(&terms.limits, &request->variables);
        } else if (limit_is_set(option, &request->defaults)) {
            terms.sources[i] = request->default_sources[i].text;
            terms.is_default[i] = true;
            option->copy(&terms.limits, &request->defaults);
        }
    }
    return terms;
}

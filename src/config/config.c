#include "config/config.h"

#include "base/units.h"
#include "config/options.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Strips the words that people add to a limit's name from memory, as in GPU_MEMORY_LIMIT_0. */
static struct span without_fillers(struct span name)
{
    static const char *const fillers[] = {
        "_",  "LIMIT",   "MAX", "QUOTA", "CAP", "SHARE",  "SIZE", "BYTES", "MIB",   "GIB", "MB",
        "GB", "PERCENT", "PCT", "COUNT", "GPU", "DEVICE", "CUDA", "LEVEL", "CLASS", "TIME"};
    size_t before;
    do {
        before = name.length;
        while (name.length > 0 && is_digit(name.at[name.length - 1]))
            name.length--;
        for (size_t i = 0; i < COUNT_OF(fillers); i++) {
            span_take_prefix(&name, fillers[i]);
            span_take_suffix(&name, fillers[i]);
        }
    } while (name.length != before);
    return name;
}

static struct span name_of_entry(const char *entry)
{
    return (struct span){entry, strcspn(entry, "=")};
}

static const struct limit_option *limit_called(struct span word)
{
    static const char *const floors[] = {"GUARANTY", "MIN", "MINIMUM", "FLOOR"};
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        if (span_resembles(word, limit_options[i].variable + strlen(VARIABLE_PREFIX)))
            return &limit_options[i];
    }
    for (size_t i = 0; i < COUNT_OF(floors); i++) {
        if (span_is(word, floors[i]))
            return &limit_options[LIMIT_GUARANTEE];
    }
    return NULL;
}

/* The limit that a variable of this name sets or was meant to set, or NULL. Other names under our
 * prefix are not ours to refuse: Kubernetes makes some for a service called "tranche". */
static const struct limit_option *intended_limit(struct span name)
{
    if (!span_take_prefix(&name, VARIABLE_PREFIX))
        return NULL;
    name = without_fillers(name);
    const char *gap = memchr(name.at, '_', name.length);
    if (!gap || limit_called(name))
        return limit_called(name);

    /* Of two words for limits, as in COMPUTE_GUARANTEE, "compute" only says of what. */
    size_t length = (size_t)(gap - name.at);
    const struct limit_option *first = limit_called((struct span){name.at, length});
    const struct limit_option *second =
        limit_called(without_fillers((struct span){gap, name.length - length}));
    if (!first || !second)
        return NULL;
    return first == &limit_options[LIMIT_COMPUTE] ? second : first;
}

bool config_is_limit_entry(const char *entry)
{
    return intended_limit(name_of_entry(entry)) != NULL;
}

static bool refuse_near_misses(struct error *error)
{
    for (char **entry = environ; entry && *entry; entry++) {
        struct span name = name_of_entry(*entry);
        const struct limit_option *option = intended_limit(name);
        if (!option || span_equals(name, span_of(option->variable)))
            continue;
        return fail(error,
                    "%.*s is not a variable of Tranche and would set no limit; did you mean %s?",
                    (int)name.length, name.at, option->variable);
    }
    return true;
}

static bool read_limits(struct limits *limits, struct error *error)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        const char *text = getenv(option->variable);
        if (text && !limit_parse(option, option->variable, text, limits, error))
            return false;
    }
    return refuse_near_misses(error);
}

bool config_parse_name(const char *source, const char *text, char name[TENANT_NAME_BYTES],
                       struct error *error)
{
    size_t length = strlen(text);
    if (length == 0)
        return fail(error, "%s is empty; give a name, or leave it out", source);
    if (length >= TENANT_NAME_BYTES)
        return fail(error, "%s: %s is %zu bytes long; shorten it to %d", source, quote(text).text,
                    length, TENANT_NAME_BYTES - 1);
    if (strchr(text, '/'))
        return fail(error, "%s: %s contains '/'; use another character, such as '-'", source,
                    quote(text).text);
    for (const char *at = text; *at; at += printable_bytes(at)) {
        if (!printable_bytes(at))
            return fail(error,
                        "%s: %s contains a control character or is not valid UTF-8; use "
                        "printable text",
                        source, quote(text).text);
    }
    memset(name, 0, TENANT_NAME_BYTES);
    memcpy(name, text, length + 1);
    return true;
}

static bool read_name(char name[TENANT_NAME_BYTES], struct error *error)
{
    const char *text = getenv(VARIABLE_NAME);
    return !text || config_parse_name(VARIABLE_NAME, text, name, error);
}

static bool read_state_dir(const char **state_dir, struct error *error)
{
    const char *text = getenv(VARIABLE_STATE_DIR);
    if (text && !text[0])
        return fail(error, VARIABLE_STATE_DIR " is empty; give a directory, or unset it");
    if (text && text[0] != '/')
        return fail(error,
                    VARIABLE_STATE_DIR ": %s is relative, so processes in different directories "
                                       "would not share it; give an absolute path",
                    quote(text).text);
    *state_dir = text;
    return true;
}

/* Any number is a level: those past the last mean the last. */
static bool level_of_number(struct span word, enum log_level *level)
{
    int64_t number = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (!is_digit(word.at[i]))
            return false;
        number = min_i64((number * 10) + (word.at[i] - '0'), LOG_DEBUG);
    }
    *level = (enum log_level)number;
    return true;
}

static bool read_log_level(enum log_level *level, struct error *error)
{
    static const struct {
        const char *word;
        enum log_level level;
    } levels[] = {{"", LOG_WARN},       {"quiet", LOG_ERROR}, {"error", LOG_ERROR},
                  {"warn", LOG_WARN},   {"info", LOG_INFO},   {"debug", LOG_DEBUG},
                  {"warning", LOG_WARN}};
    const char *text = getenv(VARIABLE_LOG);
    if (!text)
        return true;
    struct span word = span_trim(span_of(text));
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (span_is(word, levels[i].word)) {
            *level = levels[i].level;
            return true;
        }
    }
    return level_of_number(word, level) ||
           fail(error, VARIABLE_LOG ": %s is not a level; use quiet, error, warn, info or debug",
                quote(text).text);
}

static bool read_elide(bool *sends_every_set, struct error *error)
{
    static const char *const ons[] = {"", "1", "on", "yes", "true"};
    static const char *const offs[] = {"0", "off", "no", "false"};
    const char *text = getenv(VARIABLE_ELIDE);
    struct span word = span_trim(span_of(text ? text : ""));
    for (size_t i = 0; i < COUNT_OF(ons); i++) {
        if (span_is(word, ons[i]))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(offs); i++)
        *sends_every_set |= span_is(word, offs[i]);
    return *sends_every_set ||
           fail(error, VARIABLE_ELIDE ": %s is neither on nor off; use 1 or 0", quote(text).text);
}

bool config_apply_log_level(struct error *error)
{
    enum log_level level = LOG_WARN;
    bool read = read_log_level(&level, error);
    log_set_level(level);
    return read;
}

bool config_read_variables(struct config *config, struct error *error)
{
    *config = (struct config){.log_level = LOG_WARN};
    return read_log_level(&config->log_level, error) && read_limits(&config->limits, error) &&
           read_name(config->name, error) && read_elide(&config->sends_every_set, error) &&
           read_state_dir(&config->state_dir, error);
}

bool config_from_environment(struct config *config, struct error *error)
{
    return config_read_variables(config, error) &&
           limits_check_guarantee(
               config->limits.guarantee_ppm, limit_options[LIMIT_GUARANTEE].variable,
               config->limits.compute_ppm, limit_options[LIMIT_COMPUTE].variable, error);
}

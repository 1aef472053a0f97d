#include "config/hami/values.h"

#include "config/quantity.h"

#include "config/text.h"

#include <string.h>

bool value_read(const struct settings *settings, enum setting_id id, value_parser parse,
                uint64_t *value, struct error *error)
{
    const char *text = settings->of[id].text;
    *value = 0;
    return !text || parse(text, value, error) || settings_blame(settings, id, error);
}

/* Digits alone. A number above `most` counts as that. */
static bool read_whole(struct span digits, uint64_t most, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits.length; i++) {
        if (!is_digit(digits.at[i]))
            return false;
        *number = min_u64((*number * 10) + (uint64_t)(digits.at[i] - '0'), most);
    }
    return digits.length > 0;
}

static bool is_zero_size(const char *text)
{
    struct span word = span_trim(span_of(text));
    uint64_t number = 0;
    span_take_suffix(&word, "b");
    span_take_suffix(&word, "i");
    if (!span_take_suffix(&word, "k") && !span_take_suffix(&word, "m"))
        span_take_suffix(&word, "g");
    return read_whole(word, 1, &number) && number == 0;
}

bool value_of_size(const char *text, uint64_t *bytes, struct error *error)
{
    struct size size = {0};
    if (strchr(text, '%'))
        return fail(error, "is a percentage; write a size such as 4096m");
    bool read = is_zero_size(text) || parse_size(text, &size, error);
    *bytes = size.bytes;
    return read;
}

/* A whole number is always a percentage, 1 too. A scheduler that overbooks cores gives over 100. */
bool value_of_percent(const char *text, uint64_t *ppm, struct error *error)
{
    struct span word = span_trim(span_of(text));
    uint64_t percent = 0;
    uint32_t share_ppm = 0;
    span_take_suffix(&word, "%");
    if (read_whole(word, 100, &percent)) {
        *ppm = percent * PERCENT_PPM;
        return true;
    }
    bool read = parse_share(text, "allow", &share_ppm, error);
    *ppm = share_ppm;
    return read;
}

static bool read_fraction(struct span word, uint64_t *ppm)
{
    const char *point = memchr(word.at, '.', word.length);
    size_t whole_length = point ? (size_t)(point - word.at) : word.length;
    if (!read_whole((struct span){word.at, whole_length}, 2, ppm))
        return false;
    *ppm *= WHOLE_PPM;
    uint64_t digit_ppm = WHOLE_PPM;
    for (size_t i = whole_length + 1; i < word.length; i++) {
        if (!is_digit(word.at[i]))
            return false;
        digit_ppm /= 10;
        *ppm += digit_ppm * (uint64_t)(word.at[i] - '0');
    }
    return *ppm <= WHOLE_PPM;
}

bool value_of_fraction(const char *text, uint64_t *ppm, struct error *error)
{
    if (!read_fraction(span_trim(span_of(text)), ppm))
        return fail(error, "is not a fraction of a card; write one from 0 to 1, such as 0.25");
    return *ppm || !text[strcspn(text, "123456789")] ||
           fail(error, "rounds to nothing; the least is 0.000001");
}

bool value_of_policy(const char *text, uint64_t *uncapped, struct error *error)
{
    struct span word = span_trim(span_of(text));
    *uncapped = span_is(word, "disable");
    return *uncapped || span_is(word, "default") || span_is(word, "force") ||
           fail(error, "is not a policy; use default, force or disable");
}

bool value_of_switch(const char *text, uint64_t *on, struct error *error)
{
    struct span word = span_trim(span_of(text));
    *on = span_is(word, "true") || span_is(word, "1");
    return *on || span_is(word, "false") || span_is(word, "0") ||
           fail(error, "is neither true nor false");
}

/* A container that is given none has 1. */
bool value_of_priority(const char *text, uint64_t *priority, struct error *error)
{
    static const enum priority priorities[] = {PRIORITY_HIGH, PRIORITY_NORMAL, PRIORITY_LOW};
    uint64_t rank = 0;
    if (!read_whole(span_trim(span_of(text)), COUNT_OF(priorities) - 1, &rank))
        return fail(error, "is not a priority; use 0 for high, 1 for normal or 2 for low");
    *priority = priorities[rank];
    return true;
}

bool value_of_log_level(const char *text, uint64_t *level, struct error *error)
{
    static const enum log_level levels[] = {LOG_ERROR, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG};
    uint64_t number = 0;
    if (!read_whole(span_trim(span_of(text)), COUNT_OF(levels) - 1, &number))
        return fail(error, "is not a level; use a number from 0, for errors only, to 4");
    *level = levels[number];
    return true;
}

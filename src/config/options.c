#include "config/options.h"

#include "config/quantity.h"
#include "config/text.h"

#include <stdio.h>
#include <string.h>

static bool parse_memory(const char *text, struct limits *limits, struct error *error)
{
    struct size size;
    if (!parse_size(text, &size, error))
        return false;
    limits->memory_bytes = size.bytes;
    limits->memory_ppm = size.ppm;
    return true;
}

static struct short_text format_memory(const struct limits *limits)
{
    if (limits->memory_ppm)
        return format_percent(limits->memory_ppm);
    return limits->memory_bytes ? format_exact_size(limits->memory_bytes) : (struct short_text){""};
}

static void copy_memory(struct limits *to, const struct limits *from)
{
    to->memory_bytes = from->memory_bytes;
    to->memory_ppm = from->memory_ppm;
}

static bool parse_compute(const char *text, struct limits *limits, struct error *error)
{
    return parse_share(text, "allow", &limits->compute_ppm, error);
}

static struct short_text format_compute(const struct limits *limits)
{
    return limits->compute_ppm ? format_percent(limits->compute_ppm) : (struct short_text){""};
}

static uint64_t amount_of_compute(const struct limits *limits, uint64_t card_bytes)
{
    (void)card_bytes;
    return limits->compute_ppm;
}

static void copy_compute(struct limits *to, const struct limits *from)
{
    to->compute_ppm = from->compute_ppm;
}

static bool parse_guarantee(const char *text, struct limits *limits, struct error *error)
{
    return parse_share(text, "guarantee", &limits->guarantee_ppm, error);
}

static struct short_text format_guarantee(const struct limits *limits)
{
    return limits->guarantee_ppm ? format_percent(limits->guarantee_ppm) : (struct short_text){""};
}

static uint64_t amount_of_guarantee(const struct limits *limits, uint64_t card_bytes)
{
    (void)card_bytes;
    return limits->guarantee_ppm;
}

static void copy_guarantee(struct limits *to, const struct limits *from)
{
    to->guarantee_ppm = from->guarantee_ppm;
}

static bool parse_priority(const char *text, struct limits *limits, struct error *error)
{
    for (enum priority priority = PRIORITY_LOW; priority <= PRIORITY_HIGH; priority++) {
        if (span_is(span_trim(span_of(text)), priority_name(priority))) {
            limits->priority = priority;
            return true;
        }
    }
    return fail(error, "is not a priority; use high, normal or low");
}

static struct short_text format_priority(const struct limits *limits)
{
    struct short_text out = {""};
    if (limits->priority)
        (void)snprintf(out.text, sizeof out.text, "%s", priority_name(limits->priority));
    return out;
}

static uint64_t amount_of_priority(const struct limits *limits, uint64_t card_bytes)
{
    (void)card_bytes;
    return limits->priority;
}

static void copy_priority(struct limits *to, const struct limits *from)
{
    to->priority = from->priority;
}

static bool parse_sm_limit(const char *text, struct limits *limits, struct error *error)
{
    return parse_sms(text, &limits->sms_count, &limits->sms_ppm, error);
}

static struct short_text format_sms(const struct limits *limits)
{
    struct short_text out = {""};
    if (limits->sms_count)
        (void)snprintf(out.text, sizeof out.text, "%u", limits->sms_count);
    return limits->sms_ppm ? format_percent(limits->sms_ppm) : out;
}

static void copy_sms(struct limits *to, const struct limits *from)
{
    to->sms_count = from->sms_count;
    to->sms_ppm = from->sms_ppm;
}

const struct limit_option limit_options[LIMIT_OPTION_COUNT] = {
    [LIMIT_MEMORY] = {"--memory", VARIABLE_PREFIX "MEMORY", "SIZE|N%",
                      "device memory on each GPU, such as 8G, 512M or 25%", "no limit",
                      parse_memory, format_memory, limits_quota_bytes, copy_memory, .fixed = false},
    [LIMIT_COMPUTE] = {"--compute", VARIABLE_PREFIX "COMPUTE", "N[%]",
                       "ceiling on GPU time, even on an idle GPU, such as 33%", "no limit",
                       parse_compute, format_compute, amount_of_compute, copy_compute,
                       .fixed = false},
    [LIMIT_GUARANTEE] = {"--guarantee", VARIABLE_PREFIX "GUARANTEE", "N[%]",
                         "floor on GPU time when tenants compete, such as 25%", "no floor",
                         parse_guarantee, format_guarantee, amount_of_guarantee, copy_guarantee,
                         .fixed = false},
    [LIMIT_PRIORITY] = {"--priority", VARIABLE_PREFIX "PRIORITY", "LEVEL",
                        "who goes first: high, normal or low", "unset; runs as normal",
                        parse_priority, format_priority, amount_of_priority, copy_priority,
                        .fixed = false},
    [LIMIT_SMS] = {"--sms", VARIABLE_PREFIX "SMS", "N|N%",
                   "SMs of its own on each GPU, such as 32 or 25%", "all of them, shared",
                   parse_sm_limit, format_sms, NULL, copy_sms, .fixed = true},
};

bool limit_parse(const struct limit_option *option, const char *source, const char *text,
                 struct limits *limits, struct error *error)
{
    struct error cause;
    if (!option->parse(text, limits, &cause))
        return fail(error, "%s: %s %s", source, quote(text).text, cause.text);
    return true;
}

struct short_text limit_format(const struct limit_option *option, const struct limits *limits)
{
    return option->format(limits);
}

struct short_text limit_describe(const struct limit_option *option, const struct limits *limits)
{
    return limit_is_set(option, limits) ? option->format(limits) : (struct short_text){"none"};
}

bool limit_is_set(const struct limit_option *option, const struct limits *limits)
{
    return limit_format(option, limits).text[0] != '\0';
}

bool limit_equal(const struct limit_option *option, const struct limits *a, const struct limits *b)
{
    return strcmp(limit_format(option, a).text, limit_format(option, b).text) == 0;
}

bool limits_repeat(const struct limits *some, const struct limits *all)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        if (limit_is_set(&limit_options[i], some) && !limit_equal(&limit_options[i], some, all))
            return false;
    }
    return true;
}

struct limits limits_spelt_out(const struct limits *limits)
{
    struct limits plain = *limits;
    if (!plain.priority)
        plain.priority = PRIORITY_NORMAL;
    return plain;
}

bool limits_check_guarantee(uint32_t guarantee_ppm, const char *guarantee_source, uint32_t cap_ppm,
                            const char *cap_source, struct error *error)
{
    return !cap_ppm || guarantee_ppm <= cap_ppm ||
           fail(error,
                "the guarantee of %s (%s) is above the cap of %s (%s), and could never be met; "
                "lower the guarantee or raise the cap",
                format_percent(guarantee_ppm).text, guarantee_source, format_percent(cap_ppm).text,
                cap_source);
}

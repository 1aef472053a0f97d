#include "config/options.h"

#include "config/quantity.h"
#include "config/text.h"

#include <stdio.h>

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

static bool parse_compute(const char *text, struct limits *limits, struct error *error)
{
    return parse_share(text, &limits->compute_ppm, error);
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

static bool parse_guarantee(const char *text, struct limits *limits, struct error *error)
{
    return parse_share(text, &limits->guarantee_ppm, error);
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

const struct limit_option limit_options[LIMIT_OPTION_COUNT] = {
    [LIMIT_MEMORY] = {"--memory", VARIABLE_PREFIX "MEMORY", "SIZE|N%",
                      "device memory on each GPU, such as 8G, 512M or 25%", parse_memory,
                      format_memory, limits_quota_bytes},
    [LIMIT_COMPUTE] = {"--compute", VARIABLE_PREFIX "COMPUTE", "N[%]",
                       "ceiling on GPU time, even on an idle GPU, such as 33%", parse_compute,
                       format_compute, amount_of_compute},
    [LIMIT_GUARANTEE] = {"--guarantee", VARIABLE_PREFIX "GUARANTEE", "N[%]",
                         "floor on GPU time when tenants compete, such as 25%", parse_guarantee,
                         format_guarantee, amount_of_guarantee},
    [LIMIT_PRIORITY] = {"--priority", VARIABLE_PREFIX "PRIORITY", "LEVEL",
                        "who goes first: high, normal or low", parse_priority, format_priority,
                        amount_of_priority},
    [LIMIT_SMS] = {.flag = "--sms", .variable = VARIABLE_PREFIX "SMS"},
};

bool limit_parse(const struct limit_option *option, const char *source, const char *text,
                 struct limits *limits, struct error *error)
{
    if (!option->parse)
        return fail(error, "%s is not supported by this version of Tranche; remove it", source);
    struct error cause;
    if (!option->parse(text, limits, &cause))
        return fail(error, "%s: %s %s", source, quote(text).text, cause.text);
    return true;
}

struct short_text limit_format(const struct limit_option *option, const struct limits *limits)
{
    return option->format ? option->format(limits) : (struct short_text){""};
}

void limits_inherit(struct limits *limits, const struct limits *defaults)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        struct short_text inherited = limit_format(option, defaults);
        struct error unused;
        if (inherited.text[0] && !limit_format(option, limits).text[0])
            option->parse(inherited.text, limits, &unused);
    }
}

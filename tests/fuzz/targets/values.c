/* One value, as each flag and each of HAMi's variables reads it. */
#include "config/hami/values.h"
#include "config/config.h"
#include "config/options.h"
#include "config/quantity.h"
#include "config/share.h"
#include "config/text.h"
#include "fuzz.h"

#include <math.h>

static void try_flags(const char *text)
{
    struct error error = {""};
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        struct limits limits = {0};
        bool accepted = limit_parse(option, option->flag, text, &limits, &error);
        fuzz_expect_printable(error.text);
        if (!fuzz_verdict(accepted, &error, option->flag))
            continue;
        EXPECT(limit_is_set(option, &limits));
        fuzz_expect_limits(&limits);
        if (limits.compute_ppm) {
            double asked_ppm = strtod(span_trim(span_of(text)).at, NULL) * PERCENT_PPM;
            EXPECT(fabs(asked_ppm - limits.compute_ppm) < 1.001);
        }
    }
    int64_t duration_ns = 0;
    if (fuzz_verdict(parse_duration(text, &duration_ns, &error), &error, ""))
        EXPECT(duration_ns > 0 && duration_ns <= INT64_MAX / 2);
}

static void try_name(const char *text)
{
    struct error error = {""};
    struct share share = {0};
    char inner[TENANT_NAME_BYTES] = "a name which is long enough that it has to be shortened here";
    if (!fuzz_verdict(config_parse_name("--name", text, share.name, &error), &error, "--name"))
        return;
    EXPECT(strcmp(share.name, text) == 0 && !strchr(text, '/'));
    fuzz_expect_printable(share.name);
    share_qualify(&share, inner);
    char again[TENANT_NAME_BYTES];
    EXPECT(config_parse_name("--name", inner, again, &error));
    share_qualify(&share, again);
    EXPECT(strcmp(inner, again) == 0);
}

static void try_hami(const char *text)
{
    static const struct {
        value_parser parse;
        uint64_t most;
        bool is_limit;
    } kinds[] = {{value_of_size, INT64_MAX, true},      {value_of_percent, WHOLE_PPM, true},
                 {value_of_fraction, WHOLE_PPM, true},  {value_of_policy, 1, false},
                 {value_of_switch, 1, false},           {value_of_priority, PRIORITY_HIGH, true},
                 {value_of_log_level, LOG_DEBUG, false}};
    struct error error = {""};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t value = 0;
        if (!fuzz_verdict(kinds[i].parse(text, &value, &error), &error, ""))
            continue;
        EXPECT(value <= kinds[i].most);
        /* Only a zero means "no limit". */
        EXPECT(value || !kinds[i].is_limit || !strpbrk(text, "123456789"));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = fuzz_text(data, bytes);
    try_flags(text);
    try_name(text);
    try_hami(text);
    free(text);
    return 0;
}

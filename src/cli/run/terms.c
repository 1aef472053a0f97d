#include "cli/run/terms.h"

#include "config/text.h"

#include <string.h>

#define TINY_CARD_BYTES (UINT64_C(1) << 20)
#define HUGE_CARD_BYTES (UINT64_C(1) << 50)

static bool is_set(const struct limit_option *option, const struct limits *limits)
{
    return limit_format(option, limits).text[0] != '\0';
}

static bool same(const struct limit_option *option, const struct limits *a, const struct limits *b)
{
    return strcmp(limit_format(option, a).text, limit_format(option, b).text) == 0;
}

struct terms terms_of(const struct request *request, const struct limits *enclosing)
{
    struct terms terms = {.limits = request->flags};
    limits_inherit(&terms.limits, &request->variables);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (is_set(option, &request->flags))
            terms.sources[i] = option->flag;
        else if (is_set(option, &request->variables) &&
                 !(enclosing && same(option, &request->variables, enclosing)))
            terms.sources[i] = option->variable;
    }
    return terms;
}

bool terms_check_fit(const struct terms *terms, const struct gpu_choice *gpus, struct error *error)
{
    const char *source = terms->sources[LIMIT_MEMORY];
    return !source || gpus_check_quota(gpus, &terms->limits, source, error);
}

bool terms_check_same(const struct terms *terms, const struct tenant_spec *tenant,
                      struct error *error)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (!terms->sources[i] || same(option, &terms->limits, &tenant->limits))
            continue;
        struct short_text recorded = limit_format(option, &tenant->limits);
        return fail(error,
                    "%s: tenant %s is running with different limits (%s, not %s); leave it out to "
                    "join the tenant as it is, or choose another name",
                    terms->sources[i], quote(tenant->name).text,
                    recorded.text[0] ? recorded.text : "none",
                    limit_format(option, &terms->limits).text);
    }
    return true;
}

static bool looser_on(const struct limit_option *option, const struct limits *inner,
                      const struct limits *outer, uint64_t card_bytes)
{
    return option->amount(inner, card_bytes) > option->amount(outer, card_bytes);
}

/* With no card to tell, a size and a percentage cannot be compared. Letting them pass is safe,
 * because the library charges the enclosing tenant as well. */
static bool looser(const struct limit_option *option, const struct limits *inner,
                   const struct limits *outer, const struct gpu_choice *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        uint64_t card_bytes = gpus->cards[i]->usable_bytes;
        if (card_bytes && looser_on(option, inner, outer, card_bytes))
            return true;
    }
    return looser_on(option, inner, outer, TINY_CARD_BYTES) &&
           looser_on(option, inner, outer, HUGE_CARD_BYTES);
}

bool terms_check_tighter(const struct terms *terms, const struct tenant_spec *enclosing,
                         const struct gpu_choice *gpus, struct error *error)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (terms->sources[i] && is_set(option, &enclosing->limits) &&
            looser(option, &terms->limits, &enclosing->limits, gpus))
            return fail(error,
                        "%s: %s is more than the %s of the enclosing tenant %s; a nested run may "
                        "only tighten limits",
                        terms->sources[i], limit_format(option, &terms->limits).text,
                        limit_format(option, &enclosing->limits).text, quote(enclosing->name).text);
    }
    return true;
}

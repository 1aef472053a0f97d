#include "config/allowance.h"

#include "config/quantity.h"
#include "config/text.h"

#include <stdio.h>
#include <string.h>

#define NONE "none"

struct short_text clause_key(enum clause_kind kind, size_t limit)
{
    struct short_text key;
    (void)snprintf(key.text, sizeof key.text, "%s-%s", kind == CLAUSE_DEFAULT ? "default" : "max",
                   limit_key(&limit_options[limit]));
    return key;
}

struct short_text clause_value(const struct clauses *clauses, size_t limit)
{
    const struct limit_option *option = &limit_options[limit];
    if (clause_holds(clauses, limit) && !limit_is_set(option, &clauses->limits))
        return format_percent(0);
    return limit_describe(option, &clauses->limits);
}

bool limit_exceeds(size_t limit, const struct limits *asked, const struct limits *most)
{
    const struct limit_option *option = &limit_options[limit];
    if (limit != LIMIT_GUARANTEE && !limit_is_set(option, most))
        return false;
    if (limit == LIMIT_SMS)
        return asked->sms_count > most->sms_count || asked->sms_ppm > most->sms_ppm;
    if (limit == LIMIT_MEMORY)
        return most->memory_ppm ? asked->memory_ppm > most->memory_ppm
                                : asked->memory_bytes > most->memory_bytes;
    return option->amount(asked, 0) > option->amount(most, 0);
}

static bool is_zero(const char *value)
{
    struct span number = span_of(value);
    span_take_suffix(&number, "%");
    return span_is(span_trim(number), "0");
}

static bool parse_value(struct clauses *clauses, enum clause_kind kind, size_t limit,
                        const char *value, struct error *error)
{
    clauses->lifted[limit] = span_is(span_of(value), NONE);
    if (clauses->lifted[limit] ||
        (kind == CLAUSE_CEILING && limit == LIMIT_GUARANTEE && is_zero(value)) ||
        limit_parse(&limit_options[limit], clause_key(kind, limit).text, value, &clauses->limits,
                    error))
        return true;
    char *advice = strstr(error->text, NO_LIMIT_ADVICE);
    if (advice)
        (void)snprintf(advice, sizeof NO_LIMIT_ADVICE, ", or " NONE " for no limit");
    return false;
}

static bool check_consistent(const struct allowance *allowance, size_t limit, struct error *error)
{
    const struct clauses *defaults = &allowance->of[CLAUSE_DEFAULT];
    const struct clauses *ceilings = &allowance->of[CLAUSE_CEILING];
    if (clause_holds(ceilings, limit) && limit_exceeds(limit, &defaults->limits, &ceilings->limits))
        return fail(error, "%s = %s is not within %s = %s; lower the default, in the same unit",
                    clause_key(CLAUSE_DEFAULT, limit).text, clause_value(defaults, limit).text,
                    clause_key(CLAUSE_CEILING, limit).text, clause_value(ceilings, limit).text);
    return limits_check_guarantee(defaults->limits.guarantee_ppm, "default-guarantee",
                                  defaults->limits.compute_ppm, "default-compute", error);
}

static bool refuse_unknown(const char *key, struct error *error)
{
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const char *name = limit_key(&limit_options[i]);
        struct span end = span_of(key);
        if (span_resembles(end, name) || span_take_suffix(&end, name) ||
            span_take_prefix(&end, name))
            return fail(error, "unknown key %s; write max-%s for a ceiling, or default-%s",
                        quote(key).text, name, name);
    }
    return fail(error,
                "unknown key %s; use max- or default- before memory, compute, guarantee, priority "
                "or sms",
                quote(key).text);
}

bool allowance_take(struct allowance *allowance, const struct keyfile *file,
                    const struct keyfile_entry *entry, struct error *error)
{
    for (enum clause_kind kind = 0; kind < CLAUSE_KIND_COUNT; kind++) {
        struct clauses *clauses = &allowance->of[kind];
        for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
            struct short_text key = clause_key(kind, i);
            if (keyfile_key_is(entry->key, key.text))
                return keyfile_note_once(file, key.text, &clauses->lines[i], error) &&
                       parse_value(clauses, kind, i, entry->value, error) &&
                       check_consistent(allowance, i, error);
        }
    }
    return refuse_unknown(entry->key, error);
}

static void copy_clause(struct clauses *to, const struct clauses *from, size_t limit)
{
    limit_options[limit].copy(&to->limits, &from->limits);
    to->lines[limit] = from->lines[limit];
    to->lifted[limit] = from->lifted[limit];
}

void allowance_fill(struct allowance *allowance, const struct allowance *lesser)
{
    for (enum clause_kind kind = 0; kind < CLAUSE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
            if (!allowance->of[kind].lines[i])
                copy_clause(&allowance->of[kind], &lesser->of[kind], i);
        }
    }
}

void allowance_settle(struct allowance *allowance)
{
    struct clauses *defaults = &allowance->of[CLAUSE_DEFAULT];
    const struct clauses *ceilings = &allowance->of[CLAUSE_CEILING];
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        bool is_implied =
            i == LIMIT_SMS || (i == LIMIT_PRIORITY && ceilings->limits.priority == PRIORITY_LOW);
        if (clause_holds(ceilings, i) && (limit_exceeds(i, &defaults->limits, &ceilings->limits) ||
                                          (is_implied && !clause_holds(defaults, i))))
            copy_clause(defaults, ceilings, i);
    }
}

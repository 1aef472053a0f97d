#include "base/log.h"
#include "cli/admission/growth.h"
#include "cli/admission/interrupt.h"
#include "cli/commands.h"
#include "cli/control/bounds.h"
#include "cli/control/outcome.h"
#include "cli/limit_flags.h"
#include "cli/sentence.h"
#include "config/quantity.h"
#include "config/text.h"
#include "report/label.h"
#include "report/overbooking.h"
#include "report/uuid.h"

#include <stdio.h>
#include <stdlib.h>

#define NONE "none"
#define EXAMPLE "'tranche set train --compute 50%%'"

enum {
    FLAG_OVERSUBSCRIBE = FLAG_AFTER_LIMITS,
    FLAG_USER
};

struct order {
    const char *name;
    const char *user;
    struct terms terms;
    bool any_limit;
    bool oversubscribe;
    bool help;
};

static void print_help(void)
{
    puts("Usage: tranche set NAME LIMITS [OPTIONS]\n"
         "\n"
         "Change the limits of a running tenant. Only its owner or root can.\n"
         "\n"
         "Limits (the value 'none' removes one; those not given stay as they are):");
    limit_flags_print_help(false);
    puts("\n"
         "Options:\n"
         "  --oversubscribe   raise the quota or the guarantee even if it does not fit\n"
         "  --user NAME|UID   for root: whose tenant is meant\n"
         "  -h, --help        show this help\n"
         "\n"
         "A quota below what is in use frees nothing, and refuses new allocations.\n"
         "Nested tenants follow in the limits that they inherited.\n"
         "\n"
         "Examples:\n"
         "  tranche set train --compute 20%\n"
         "  tranche set train --memory 16G --compute none\n"
         "  tranche set serve --guarantee 40% --priority high");
}

static bool take_limit(struct order *order, const struct limit_option *option, const char *value,
                       struct error *error)
{
    if (option->fixed)
        return fail(
            error,
            "%s cannot be changed, because a program's contexts keep the SMs that they were "
            "made with; start the tenant again with it, or change --compute",
            option->flag);
    order->terms.sources[option - limit_options] = option->flag;
    order->any_limit = true;
    if (span_is(span_trim(span_of(value)), NONE) ||
        limit_parse(option, option->flag, value, &order->terms.limits, error))
        return true;
    /* Here, leaving a limit out keeps it. */
    char *advice = strstr(error->text, NO_LIMIT_ADVICE);
    if (advice) {
        *advice = '\0';
        sentence_add(error, ", or " NONE " to remove the limit");
    }
    return false;
}

static bool take_flag(struct order *order, const struct limit_flags *reader, struct error *error)
{
    const struct limit_option *option = limit_flags_option(reader);
    if (option)
        return take_limit(order, option, reader->value, error);
    if (reader->flag->val == FLAG_USER)
        order->user = reader->value;
    else
        order->oversubscribe = true;
    return true;
}

static bool take_name(struct order *order, const char *word, struct error *error)
{
    if (order->name)
        return fail(
            error,
            "set takes one tenant's name, but got %s and %s; limits are flags, as in " EXAMPLE,
            quote(order->name).text, quote(word).text);
    order->name = word;
    return true;
}

static bool read_words(struct order *order, int argc, char **argv, struct error *error)
{
    struct limit_flags reader = {
        .flags = {[LIMIT_OPTION_COUNT] = {"oversubscribe", no_argument, NULL, FLAG_OVERSUBSCRIBE},
                  {"user", required_argument, NULL, FLAG_USER},
                  {"help", no_argument, NULL, FLAG_HELP}}};
    for (bool only_names = false; optind < argc && !order->help;) {
        if (!only_names && strcmp(argv[optind], "--") == 0) {
            only_names = true;
            optind++;
            continue;
        }
        int id = only_names ? FLAGS_END : limit_flags_next(&reader, argc, argv, error);
        order->help = id == FLAG_HELP;
        if (id == FLAG_REFUSED || (id == FLAGS_END && !take_name(order, argv[optind++], error)) ||
            (id >= FLAG_FIRST_OWN && !take_flag(order, &reader, error)))
            return false;
    }
    return true;
}

/* Reads no limit variable: inside a tenant, those say what it started with. */
static bool read_order(struct order *order, int argc, char **argv, struct error *error)
{
    if (!read_words(order, argc, argv, error))
        return false;
    if (order->help)
        return true;
    if (!order->name)
        return fail(error, "no tenant to change; give its name, as in " EXAMPLE);
    return order->any_limit ||
           fail(error,
                "nothing to change in %s; give --memory, --compute, --guarantee or --priority",
                quote(order->name).text);
}

static void add_ways_on(const struct growth *growth, const struct limits *asked,
                        struct error *error)
{
    if (!growth->short_bytes && !growth->short_ppm)
        return;
    uint64_t most_bytes =
        excess_u64(limits_quota_bytes(asked, growth->card_bytes), growth->short_bytes);
    sentence_add(error, "; use ");
    if (growth->short_bytes && most_bytes >= MIB_BYTES)
        sentence_add(error, "--memory %s at most, or ", format_size_within(most_bytes).text);
    if (growth->short_ppm && asked->guarantee_ppm > growth->short_ppm)
        sentence_add(error, "--guarantee %s at most, or ",
                     format_percent(asked->guarantee_ppm - growth->short_ppm).text);
    sentence_add(error, "--oversubscribe to change it anyway");
}

/* No signal comes between the records of a family. */
static bool carry_out(struct change *change, const struct order *order, struct error *error)
{
    struct growth growth = {0};
    if (order->oversubscribe) {
        interrupt_block(&growth.callers_mask);
    } else if (!growth_claim(&growth, change->target, change->after, change->count, error)) {
        add_ways_on(&growth, &order->terms.limits, error);
        return false;
    }
    change_apply(change);
    growth_release(&growth);
    return target_is_alive(change->target) ||
           fail(error, "tenant %s has ended", quote(order->name).text);
}

static void print_change(const struct change *change, const char *name)
{
    const struct limits *before = &change->before[0].limits;
    const struct limits *after = &change->after[0].limits;
    size_t changed = 0;
    struct error said = {""};
    sentence_add(&said, "%s%s:", label_of(name, TENANT_NAME_BYTES).text,
                 target_owner_suffix(change->target).text);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (!limit_equal(option, before, after))
            sentence_add(&said, "%s %s %s -> %s", changed++ ? "," : "", option->flag + strlen("--"),
                         limit_describe(option, before).text, limit_describe(option, after).text);
    }
    if (!changed)
        sentence_add(&said, " nothing changed");
    size_t followers = change_count_followers(change);
    if (followers)
        sentence_add(&said, "; %zu nested %s", followers,
                     followers == 1 ? "tenant follows" : "tenants follow");
    outcome_say(&said);
}

static bool is_evicted(const struct change *change)
{
    bool evicted = change->before[0].run_state == RUN_EVICTED;
    for (size_t i = 0; i < change->lineage.count; i++)
        evicted |= change->lineage.outer[i].run_state == RUN_EVICTED;
    return evicted;
}

static void warn_of_overrun(const struct change *change)
{
    struct tenant_view view;
    struct error unreadable;
    if (!ledger_view(&change->target->ledger, &view, &unreadable) ||
        !limits_have_quota(&view.spec.limits))
        return;
    for (const struct usage *gpu = view.gpus; gpu < view.gpus + view.gpu_count; gpu++) {
        uint64_t quota_bytes = limits_quota_bytes(&gpu->limits, gpu->card_bytes);
        if (gpu->memory_bytes > quota_bytes) {
            log_line(LOG_WARN,
                     "tenant %s %s %s, more than its quota of %s; nothing is freed, and new "
                     "allocations are refused until it is within the quota",
                     quote(view.spec.name).text,
                     is_evicted(change) ? "is evicted, and will come back with" : "holds",
                     format_bytes(gpu->memory_bytes).text, format_bytes(quota_bytes).text);
            return;
        }
    }
}

static void warn_of_card_limits(const struct change *change, const struct terms *terms)
{
    struct tenant_view view;
    struct error unreadable;
    if (!ledger_view(&change->target->ledger, &view, &unreadable))
        return;
    for (const struct usage *gpu = view.gpus; gpu < view.gpus + view.gpu_count; gpu++) {
        for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
            const struct limit_option *option = &limit_options[i];
            if (terms->sources[i] && !limit_equal(option, &gpu->limits, &view.spec.limits))
                log_line(LOG_WARN, "%s: on %s the container's variables still hold it to %s",
                         option->flag, uuid_format_as(&gpu->uuid, gpu->is_instance).text,
                         limit_format(option, &gpu->limits).text);
        }
    }
}

static bool set(const struct order *order, struct error *error)
{
    struct target target;
    struct change change;
    if (!target_open(&target, order->name, order->user, error))
        return false;
    bool done = change_plan(&change, &target, &order->terms, error) &&
                bounds_check_change(&change, &order->terms, order->oversubscribe, error) &&
                carry_out(&change, order, error);
    if (done)
        print_change(&change, change.after[0].name);
    if (done)
        warn_of_card_limits(&change, &order->terms);
    if (done && order->terms.sources[LIMIT_MEMORY])
        warn_of_overrun(&change);
    if (done && order->terms.sources[LIMIT_GUARANTEE])
        overbooking_warn_around(target.directory, change.after[0].name);
    change_close(&change);
    target_close(&target);
    return done;
}

static int set_main(int argc, char **argv, struct error *error)
{
    struct order order = {0};
    if (!read_order(&order, argc, argv, error))
        return EXIT_OWN_FAILURE;
    if (order.help)
        print_help();
    return order.help || set(&order, error) ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
}

const struct command command_set = {"set", "change a running tenant's limits", print_help,
                                    set_main};

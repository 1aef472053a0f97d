#include "cli/control/pausing.h"

#include "cli/commands.h"
#include "cli/control/evict/progress.h"
#include "cli/control/outcome.h"
#include "cli/flags.h"
#include "cli/sentence.h"
#include "config/text.h"

#include <stdlib.h>

enum {
    FLAG_OF_COMMAND = FLAG_FIRST_OWN,
    FLAG_USER
};

struct words {
    const char *name;
    const char *user;
    bool flagged;
    bool wants_help;
};

/* The name may stand anywhere among the flags. */
static bool read_words(const char *flag, int argc, char **argv, struct words *words,
                       struct error *error)
{
    const struct option flags[] = {{flag, no_argument, NULL, FLAG_OF_COMMAND},
                                   {"user", required_argument, NULL, FLAG_USER},
                                   {"help", no_argument, NULL, FLAG_HELP},
                                   {0}};
    bool past_flags = false;
    while (optind < argc && !words->wants_help) {
        const char *word = argv[optind];
        int id = past_flags ? FLAGS_END : flags_next(argc, argv, flags, error);
        if (id == FLAG_REFUSED)
            return false;
        words->wants_help = id == FLAG_HELP;
        words->flagged |= id == FLAG_OF_COMMAND;
        if (id == FLAG_USER && !flags_keep_value("user", optarg, &words->user, error))
            return false;
        if (id != FLAGS_END)
            continue;
        if (!past_flags && strcmp(word, "--") == 0)
            past_flags = true;
        else if (words->name)
            return fail(error, "%s takes one tenant's name, but got %s and %s", argv[0],
                        quote(words->name).text, quote(word).text);
        else
            words->name = argv[optind++];
    }
    return words->name || words->wants_help ||
           fail(error, "%s needs a tenant's name; 'tranche status' lists the tenants", argv[0]);
}

/* All that is in an evicted tenant is out, whatever those between them say. */
static int weight_of(enum run_state state)
{
    return state == RUN_EVICTED ? RUN_RESTORING + 1 : (int)state;
}

static bool find_outer(const struct target *target, struct tenant_spec *outer, struct error *error)
{
    struct roster enclosing = {0};
    bool listed = target_list_enclosing(target, &enclosing, error);
    for (size_t i = 0; listed && i < enclosing.count; i++) {
        if (weight_of(enclosing.entries[i].spec.run_state) >= weight_of(outer->run_state))
            *outer = enclosing.entries[i].spec;
    }
    roster_free(&enclosing);
    return listed;
}

static bool act(const struct pausing *command, struct target *target, bool flagged,
                struct error *error)
{
    struct tenant_spec spec = ledger_spec(&target->ledger);
    struct subject subject = {.target = target, .state = spec.run_state};
    struct error said = {""};
    sentence_add(&subject.name, "%s%s", quote(spec.name).text, target_owner_suffix(target).text);
    if (target->guarded)
        return fail(error,
                    "tenant %s is a share, which only root, from outside it, may pause or resume; "
                    "start the work with 'tranche run --name NAME' inside it, and use that name",
                    subject.name.text);
    bool done = find_outer(target, &subject.outer, error) &&
                target_list_nested(target, &subject.nested, error) &&
                command->act(&subject, flagged, &said, error);
    roster_free(&subject.nested);
    if (done)
        outcome_say(&said);
    return done;
}

int pausing_main(const struct pausing *command, int argc, char **argv, struct error *error)
{
    struct words words = {0};
    if (!read_words(command->flag, argc, argv, &words, error))
        return EXIT_OWN_FAILURE;
    if (words.wants_help) {
        command->print_help();
        return EXIT_SUCCESS;
    }
    struct target target;
    if (!target_open(&target, words.name, words.user, error))
        return EXIT_OWN_FAILURE;
    bool done = act(command, &target, words.flagged, error);
    target_close(&target);
    progress_end(error);
    return done ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
}

const char *pausing_word(enum run_state state)
{
    if (state < RUN_EVICTING)
        return "paused";
    return state == RUN_EVICTED ? "evicted" : "partly evicted";
}

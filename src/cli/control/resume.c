#include "cli/commands.h"
#include "cli/control/evict/eviction.h"
#include "cli/control/pausing.h"
#include "cli/sentence.h"
#include "config/text.h"
#include "ledger/control.h"

#include <stdio.h>

enum {
    LIST_BYTES = 300
};

static void print_help(void)
{
    puts("Usage: tranche resume NAME [--oversubscribe] [--user USER]\n"
         "\n"
         "Let a paused tenant go on. An evicted one first gets its quota, guarantee and\n"
         "memory back, and stays evicted if they do not fit.\n"
         "\n"
         "Options:\n"
         "  --oversubscribe  go on even if the quota or guarantee is promised to others;\n"
         "                   the memory that it held must still be free\n"
         "  --user USER      for root: whose tenant it is, by name or number\n"
         "  -h, --help       show this help\n"
         "\n"
         "Examples:\n"
         "  tranche resume train\n"
         "  until tranche resume train; do sleep 60; done");
}

static void add_those_left(const struct roster *nested, struct error *said)
{
    struct error names = {""};
    struct listing listing = {.line = &names, .most_bytes = LIST_BYTES};
    for (size_t i = 0; i < nested->count; i++) {
        const struct tenant_spec *spec = &nested->entries[i].spec;
        if (spec->run_state != RUN_RUNNING)
            listing_add(&listing, "%s stays %s", quote(spec->name).text,
                        pausing_word(spec->run_state));
    }
    listing_end(&listing);
    if (listing.count)
        sentence_add(said, "; nested in it, %s until resumed by name", names.text);
}

static bool act(const struct subject *subject, bool oversubscribes, struct error *said,
                struct error *error)
{
    const char *name = subject->name.text;
    const struct tenant_spec *outer = &subject->outer;
    enum run_state state = subject->state;
    struct short_text moved = {""};
    if (outer->run_state != RUN_RUNNING &&
        (state == RUN_RUNNING || (state >= RUN_EVICTING && outer->run_state >= RUN_EVICTING)))
        return fail(error,
                    "cannot resume tenant %s: it is nested in %s, which is %s; resume that first",
                    name, quote(outer->name).text, pausing_word(outer->run_state));
    if (state == RUN_PAUSED)
        control_set_run_state(&subject->target->ledger, RUN_RUNNING);
    else if (state != RUN_RUNNING &&
             !eviction_return(subject->target, oversubscribes, &moved, error))
        return false;

    sentence_add(said, state == RUN_RUNNING ? "tenant %s is already running" : "resumed tenant %s",
                 name);
    if (moved.text[0])
        sentence_add(said, ": %s is back on the GPU", moved.text);
    if (outer->run_state != RUN_RUNNING)
        sentence_add(said, "; it waits until %s, which it is nested in, is resumed too",
                     quote(outer->name).text);
    add_those_left(&subject->nested, said);
    return true;
}

static int resume_main(int argc, char **argv, struct error *error)
{
    return pausing_main(&(struct pausing){"oversubscribe", print_help, act}, argc, argv, error);
}

const struct command command_resume = {"resume", "let a paused or evicted tenant go on", print_help,
                                       resume_main};

#include "cli/commands.h"
#include "cli/control/evict/eviction.h"
#include "cli/control/pausing.h"
#include "config/text.h"
#include "ledger/control.h"

#include <stdio.h>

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

static bool act(struct target *target, bool oversubscribes, const struct tenant_spec *outer,
                struct error *error)
{
    struct tenant_spec spec = ledger_spec(&target->ledger);
    struct quoted name = quote(spec.name);
    struct short_text moved = {""};
    if (outer->run_state != RUN_RUNNING &&
        (spec.run_state == RUN_RUNNING ||
         (spec.run_state >= RUN_EVICTING && outer->run_state >= RUN_EVICTING)))
        return fail(error,
                    "cannot resume tenant %s: it is nested in %s, which is %s; resume that first",
                    name.text, quote(outer->name).text, pausing_word(outer->run_state));
    if (spec.run_state == RUN_RUNNING) {
        printf("tenant %s is already running\n", name.text);
        return true;
    }
    if (spec.run_state == RUN_PAUSED)
        control_set_run_state(&target->ledger, RUN_RUNNING);
    else if (!eviction_return(target, oversubscribes, &moved, error))
        return false;

    printf("resumed tenant %s", name.text);
    if (moved.text[0])
        printf(": %s is back on the GPU", moved.text);
    if (outer->run_state != RUN_RUNNING)
        printf("; it waits until %s, which it is nested in, is resumed too",
               quote(outer->name).text);
    putchar('\n');
    return true;
}

static int resume_main(int argc, char **argv, struct error *error)
{
    return pausing_main(&(struct pausing){"oversubscribe", print_help, act}, argc, argv, error);
}

const struct command command_resume = {"resume", "let a paused or evicted tenant go on", print_help,
                                       resume_main};

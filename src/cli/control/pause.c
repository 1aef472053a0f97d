#include "cli/commands.h"
#include "cli/control/evict/eviction.h"
#include "cli/control/pausing.h"
#include "config/text.h"
#include "ledger/control.h"

#include <stdio.h>

static void print_help(void)
{
    puts("Usage: tranche pause NAME [--evict] [--user USER]\n"
         "\n"
         "Hold back the GPU work of a tenant, and of those nested in it, until 'tranche\n"
         "resume'. Work that is already on the GPU finishes. The tenant keeps its memory.\n"
         "\n"
         "Options:\n"
         "  --evict      also move its GPU memory to host memory, and give up its quota\n"
         "               and guarantee for others to use; needs driver 570 or newer\n"
         "  --user USER  for root: whose tenant it is, by name or number\n"
         "  -h, --help   show this help\n"
         "\n"
         "Examples:\n"
         "  tranche pause train\n"
         "  tranche pause train --evict && ./urgent-job; tranche resume train");
}

/* A process heeds the state of every tenant that it is in, so the nested ones keep their own. */
static bool hold_back(struct target *target, const char *name, struct error *error)
{
    struct roster nested = {0};
    bool listed = target_list_nested(target, &nested, error);
    size_t count = nested.count;
    roster_free(&nested);
    if (!listed)
        return false;
    control_set_run_state(&target->ledger, RUN_PAUSED);
    if (count)
        printf("paused tenant %s and %zu nested in it\n", name, count);
    else
        printf("paused tenant %s\n", name);
    return true;
}

static bool evict(struct target *target, const char *name, const struct tenant_spec *outer,
                  struct error *error)
{
    struct short_text moved;
    if (outer->run_state == RUN_EVICTED) {
        control_set_run_state(&target->ledger, RUN_EVICTED);
        printf("tenant %s is evicted with %s, and now stays so when that is resumed\n", name,
               quote(outer->name).text);
        return true;
    }
    if (outer->run_state >= RUN_EVICTING)
        return fail(error,
                    "cannot evict tenant %s: it is nested in %s, which is partly evicted; evict or "
                    "resume that first",
                    name, quote(outer->name).text);
    if (!eviction_go(target, &moved, error))
        return false;
    if (moved.text[0])
        printf("evicted tenant %s: %s is in host memory\n", name, moved.text);
    else
        printf("evicted tenant %s, which had no GPU memory to move\n", name);
    return true;
}

static bool act(struct target *target, bool evicts, const struct tenant_spec *outer,
                struct error *error)
{
    struct tenant_spec spec = ledger_spec(&target->ledger);
    struct quoted name = quote(spec.name);
    if (!target_check_heeds(target, error))
        return false;
    if (evicts && spec.run_state != RUN_EVICTED)
        return evict(target, name.text, outer, error);
    if (spec.run_state == RUN_RUNNING)
        return hold_back(target, name.text, error);
    printf("tenant %s is already %s\n", name.text, pausing_word(spec.run_state));
    return true;
}

static int pause_main(int argc, char **argv, struct error *error)
{
    return pausing_main(&(struct pausing){"evict", print_help, act}, argc, argv, error);
}

const struct command command_pause = {
    "pause", "hold back a tenant's GPU work; --evict also frees its memory", print_help,
    pause_main};

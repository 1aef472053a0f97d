/* What `pause` and `resume` share. */
#ifndef TRANCHE_CLI_CONTROL_PAUSING_H
#define TRANCHE_CLI_CONTROL_PAUSING_H

#include "cli/control/target.h"

struct pausing {
    const char *flag; /* the one that it takes beside --user */
    void (*print_help)(void);

    /* `outer` is the enclosing tenant that holds it back most, and running if there is none. Says
     * on stdout what was done. */
    bool (*act)(struct target *target, bool flagged, const struct tenant_spec *outer,
                struct error *error);
};

int pausing_main(const struct pausing *command, int argc, char **argv, struct error *error);

/* "paused", "evicted" or "partly evicted" */
const char *pausing_word(enum run_state state);

#endif

/* What `pause` and `resume` share. */
#ifndef TRANCHE_CLI_CONTROL_PAUSING_H
#define TRANCHE_CLI_CONTROL_PAUSING_H

#include "cli/control/target.h"

/* The tenant as the command found it. */
struct subject {
    struct target *target;
    struct error name; /* in quotes, with its owner if that is not the caller */
    enum run_state state;
    struct tenant_spec
        outer; /* the enclosing tenant that holds it back most; running if none does */
    struct roster nested;
};

struct pausing {
    const char *flag; /* the one that it takes beside --user */
    void (*print_help)(void);

    /* Adds what was done to `said`. */
    bool (*act)(const struct subject *subject, bool flagged, struct error *said,
                struct error *error);
};

int pausing_main(const struct pausing *command, int argc, char **argv, struct error *error);

/* "paused", "evicted" or "partly evicted" */
const char *pausing_word(enum run_state state);

#endif

/* The program's commands: one file each, listed once in COMMANDS. */
#ifndef TRANCHE_CLI_COMMANDS_H
#define TRANCHE_CLI_COMMANDS_H

#include "base/error.h"

/* As those of env(1). */
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

struct command {
    const char *name;
    const char *summary;
    void (*print_help)(void);

    /* argv[0] is the command's name. Returns the exit code; main prints the error if it is set. */
    int (*main)(int argc, char **argv, struct error *error);
};

/* What main does after a command, for one that must not return: flushes stdout, prints the error if
 * it is set, and returns the exit code. */
int command_finish(int code, struct error *error);

/* In the order of --help. X(name) stands for `const struct command command_name`. */
// clang-format off
#define COMMANDS(X) \
    X(run) X(set) X(pause) X(resume) \
    X(status) X(top) X(exporter) X(record) X(plot) X(doctor) \
    X(limits) X(cdi) X(device_plugin) X(slurm_prolog)
// clang-format on

#define COMMAND_DECLARATION(name) extern const struct command command_##name;
COMMANDS(COMMAND_DECLARATION)

/* Whether Slurm started the program itself as a TaskProlog, to which it gives no arguments. */
bool started_as_task_prolog(void);

#endif

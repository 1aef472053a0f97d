/* The program's commands: one file each, listed in main.c. */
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

extern const struct command command_run;
extern const struct command command_set;
extern const struct command command_status;
extern const struct command command_pause;
extern const struct command command_resume;
extern const struct command command_top;
extern const struct command command_exporter;
extern const struct command command_record;
extern const struct command command_plot;
extern const struct command command_doctor;
extern const struct command command_limits;
extern const struct command command_cdi;
extern const struct command command_device_plugin;
extern const struct command command_slurm_prolog;

/* Whether Slurm started the program itself as a TaskProlog, to which it gives no arguments. */
bool started_as_task_prolog(void);

#endif

/* What /proc tells of a process. */
#ifndef TRANCHE_REPORT_PROC_H
#define TRANCHE_REPORT_PROC_H

#include "report/label.h"

#include <stdbool.h>
#include <stdio.h>

/* Opens /proc/PID/NAME to read. */
FILE *proc_open(uint32_t pid, const char *name);

/* The rest of a line that starts with the key, or NULL. */
const char *proc_value_of(const char *line, const char *key);

enum proc_state {
    PROC_ABSENT, /* our PID namespace has no such process */
    PROC_HIDDEN, /* it exists, and /proc keeps it from us */
    PROC_ENDING,
    PROC_ALIVE
};

struct proc_facts {
    enum proc_state state;
    int32_t own_pid;      /* as its own PID namespace numbers it; 0 for unknown */
    uint32_t uid;         /* of one that is alive */
    struct label command; /* the same */
};

struct proc_facts proc_facts_of(uint32_t pid);

/* Its arguments joined by spaces, without the program's folder, and with "..." for what a label has
 * no room for. Empty when unknown. */
struct label proc_command_line(uint32_t pid);

enum proc_answer {
    PROC_NO,
    PROC_YES,
    PROC_CANNOT_TELL
};

/* Whether it has one of NVIDIA's libraries or devices mapped. */
enum proc_answer proc_maps_driver(uint32_t pid);

#endif

/* Lines on stderr, each starting with "tranche: ". */
#ifndef TRANCHE_BASE_LOG_H
#define TRANCHE_BASE_LOG_H

enum log_level {
    LOG_ERROR, /* always shown: a refusal is never silent */
    LOG_WARN,  /* the default */
    LOG_INFO,
    LOG_DEBUG
};

void log_set_level(enum log_level level);

/* Writes one line with one system call, and leaves errno and stdio alone. Control characters are
 * shown as escapes, so users' text cannot drive a terminal or forge a line. Warnings stop after a
 * fixed number. */
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

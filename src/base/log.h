/* Lines on stderr, each starting with "tranche: ". */
#ifndef TRANCHE_BASE_LOG_H
#define TRANCHE_BASE_LOG_H

#include <stdbool.h>
#include <stddef.h>

enum log_level {
    LOG_ERROR, /* always shown: a refusal is never silent */
    LOG_WARN,  /* the default */
    LOG_INFO,
    LOG_DEBUG
};

void log_set_level(enum log_level level);
bool log_shows(enum log_level level);

/* How many bytes at `text` are a control, or a character that breaks a line or reverses what
 * follows; 0 for any other. No message, name or table shows those as they are. */
size_t log_unsafe_bytes(const char *text);

/* Writes one line with one system call, and leaves errno and stdio alone. Control characters are
 * shown as escapes, so users' text cannot drive a terminal or forge a line. Warnings stop after a
 * fixed number. */
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

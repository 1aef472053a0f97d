/* The lines of a text file as people save it: in UTF-8 or UTF-16, with or without a byte-order
 * mark, and with LF, CRLF or CR. It is read once, in order, so a pipe will do. */
#ifndef TRANCHE_REPORT_SHEET_LINES_H
#define TRANCHE_REPORT_SHEET_LINES_H

#include "base/error.h"

#include <stddef.h>

#define LINES_STANDARD_INPUT "/dev/stdin"

enum {
    LINES_MOST_BYTES = 1 << 20, /* in one line */
    LINES_MOST_NULS = 64 << 20  /* at the end of a file */
};

struct line {
    char *text; /* terminated, without its ending; the caller may change it until the next call */
    size_t length;
    size_t number; /* from 1 */
    bool ended;    /* false for a last line with no ending, which may have been cut */
};

enum lines_step {
    LINES_READ,
    LINES_END,
    LINES_FAILED
};

struct lines;

/* On failure, errno is that of opening the file. */
struct lines *lines_open(const char *path, struct error *error);

/* From now on, a text that is longer than this many MiB in all is an error. */
void lines_limit(struct lines *lines, unsigned most_mib);

/* Errors start with "PATH:LINE: ". A NUL is an error, unless only NULs follow it, as after a crash.
 */
enum lines_step lines_next(struct lines *lines, struct line *line, struct error *error);

/* Makes the line that was just read, unchanged, longer by a newline and the next line. It keeps its
 * number. At the end of the file the line stays as it is. */
enum lines_step lines_extend(struct lines *lines, struct line *line, struct error *error);

/* Takes NULL too. */
void lines_close(struct lines *lines);

/* Sets the error to "PATH:NUMBER: " and the cause, and returns false. */
bool lines_fail(const struct lines *lines, size_t number, struct error *error, const char *format,
                ...) __attribute__((format(printf, 4, 5)));

#endif

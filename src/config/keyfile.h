/* Files of `key = value` lines under `[section]` headings.
 *
 * Line ends may be LF, CRLF or CR, and a UTF-8 byte-order mark is skipped. A comment starts with #
 * or ; at the start of a line or after a space. A value may stand in single or double quotes. */
#ifndef TRANCHE_CONFIG_KEYFILE_H
#define TRANCHE_CONFIG_KEYFILE_H

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

enum {
    KEYFILE_MOST_BYTES = 1 << 20
};

struct keyfile {
    const char *path; /* the caller's */
    unsigned line;    /* of the last entry, counting from 1 */
    char *text;       /* NULL if there is no such file */
    char *next;
};

/* The strings last until the file is closed. */
struct keyfile_entry {
    const char *section; /* what stands between the brackets, on a heading; else NULL */
    const char *key;     /* NULL on a heading */
    const char *value;
};

enum keyfile_trust {
    KEYFILE_ANYONE,   /* a draft that is only checked */
    KEYFILE_ONLY_ROOT /* see config/trust.h */
};

/* Reads the whole file. One that does not exist is no failure, and has no text. */
bool keyfile_open(struct keyfile *file, const char *path, enum keyfile_trust trust,
                  struct error *error);
void keyfile_close(struct keyfile *file);

typedef bool (*keyfile_visitor)(const struct keyfile_entry *entry, void *data, struct error *error);

/* Visits the entries in order, once. Any error, the visitor's too, gets "PATH:LINE: " in front. */
bool keyfile_visit(struct keyfile *file, keyfile_visitor visit, void *data, struct error *error);

/* Puts "PATH:LINE: " in front of the error, and returns false. */
bool keyfile_blame(const char *path, unsigned line, struct error *error);

/* Whether a key is this lower-case word, in any letter case and with '_' for '-'. */
bool keyfile_key_is(const char *key, const char *word);

/* Notes in *line that the key is on the current line, and refuses one that was given before. */
bool keyfile_note_once(const struct keyfile *file, const char *key, unsigned *line,
                       struct error *error);

/* The value of `state-dir`, which both of our files have. */
bool keyfile_parse_state_dir(const char *value, char path[PATH_MAX], struct error *error);

#endif

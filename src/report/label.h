/* Text from records, the driver and the user database, made safe to show. */
#ifndef TRANCHE_REPORT_LABEL_H
#define TRANCHE_REPORT_LABEL_H

#include <stddef.h>
#include <stdint.h>

enum {
    LABEL_SOURCE_BYTES = 96
};

/* Valid UTF-8 with no control characters. */
struct label {
    char text[(LABEL_SOURCE_BYTES * 4) + 1];
};

/* Reads at most `most_bytes`, so the text needs no terminator. Bytes that are unsafe become \xNN.
 */
struct label label_of(const char *text, size_t most_bytes);

/* The same for longer text. `out` has room for four times `most_bytes`, and a terminator. */
void label_escape(char *out, const char *text, size_t most_bytes);

/* The user's name, or nothing if the user database has none. */
struct label label_of_user_name(uint32_t uid);

/* The user's name, or the number if the user database has none. */
struct label label_of_user(uint32_t uid);

/* The terminal columns that a label's text takes. */
size_t label_columns(const char *text);

#endif

/* Users' text, handled without the host program's locale. */
#ifndef TRANCHE_CONFIG_TEXT_H
#define TRANCHE_CONFIG_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Part of a string, with no terminator of its own. */
struct span {
    const char *at;
    size_t length;
};

struct quoted {
    char text[256];
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char lower_ascii(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

struct span span_of(const char *text);

/* Byte for byte. */
bool span_equals(struct span a, struct span b);

/* Drops white space from both ends, with the no-break spaces that pasted figures carry. */
struct span span_trim(struct span span);

/* These ignore the case of ASCII letters. A `take` removes the word if it is there. */
bool span_is(struct span span, const char *word);
bool span_take_prefix(struct span *span, const char *word);
bool span_take_suffix(struct span *span, const char *word);

/* Whether `typed` is `word`, its first three letters or more, or one slip of a finger from it. */
bool span_resembles(struct span typed, const char *word);

/* The bytes in the character at `text`; 0 when it is a control character or not valid UTF-8. */
size_t printable_bytes(const char *text);

/* The text in quotes for a message: cut short if long, and with what is not printable escaped. */
struct quoted quote(const char *text);

#endif

#include "cluster/slurm/words.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_DIGITS = 9,
    NAME_BYTES = 256,
    MOST_TEXT_BYTES = 16 << 20,
    STEP_BYTES = 64 << 10
};

char *words_read(int fd, const char *name, struct error *error)
{
    char *text = NULL;
    size_t bytes = 0;
    for (ssize_t got = 1; got != 0 && bytes <= MOST_TEXT_BYTES;) {
        char *grown = realloc(text, bytes + STEP_BYTES + 1);
        text = grown ? grown : text;
        got = grown ? read(fd, text + bytes, STEP_BYTES) : -1;
        if (!grown || (got < 0 && errno != EINTR)) {
            fail(error, "cannot read %s: %m", name);
            free(text);
            return NULL;
        }
        bytes += got > 0 ? (size_t)got : 0;
        text[bytes] = '\0';
    }
    if (bytes <= MOST_TEXT_BYTES)
        return text;
    fail(error, "%s is larger than %d MiB, the most that Tranche reads", name,
         MOST_TEXT_BYTES >> 20);
    free(text);
    return NULL;
}

static void skip(struct span *text, size_t bytes)
{
    text->at += bytes;
    text->length -= bytes;
}

bool words_next(struct span *rest, const char *separators, struct span *part)
{
    while (rest->length && strchr(separators, rest->at[0]))
        skip(rest, 1);
    size_t length = 0;
    for (int depth = 0; length < rest->length; length++) {
        char c = rest->at[length];
        if (depth <= 0 && strchr(separators, c))
            break;
        depth += (c == '[' || c == '(') - (c == ']' || c == ')');
    }
    *part = (struct span){rest->at, length};
    if (length)
        skip(rest, length);
    return length > 0;
}

/* Takes what is before the first `mark`, and drops the mark. */
static struct span take_until(struct span *rest, char mark)
{
    const char *end = memchr(rest->at, mark, rest->length);
    struct span taken = {rest->at, end ? (size_t)(end - rest->at) : rest->length};
    skip(rest, taken.length + (end ? 1 : 0));
    return taken;
}

bool words_next_line(struct span *rest, struct span *line)
{
    if (!rest->length)
        return false;
    *line = span_trim(take_until(rest, '\n'));
    return true;
}

struct span words_field(struct span line, const char *key)
{
    for (struct span word; words_next(&line, " \t", &word);) {
        if (!span_take_prefix(&word, key))
            continue;
        if (span_take_prefix(&word, "\""))
            span_take_suffix(&word, "\"");
        return word;
    }
    return (struct span){0};
}

bool words_take_number(struct span *text, uint32_t *number)
{
    size_t digits = 0;
    for (*number = 0; digits < text->length && is_digit(text->at[digits]); digits++)
        *number = (*number * 10) + (uint32_t)(text->at[digits] - '0');
    if (digits == 0 || digits > MOST_DIGITS)
        return false;
    skip(text, digits);
    return true;
}

bool words_count(struct span text, uint32_t *count)
{
    uint32_t unit = span_take_suffix(&text, "K") ? 1024 : 1;
    return words_take_number(&text, count) && !text.length &&
           !__builtin_mul_overflow(*count, unit, count);
}

/* "01-04" or "9" */
struct range {
    uint32_t first;
    uint32_t last;
    int width;
};

static bool read_range(struct span text, struct range *range)
{
    const char *start = text.at;
    if (!words_take_number(&text, &range->first))
        return false;
    range->width = (int)(text.at - start);
    range->last = range->first;
    return !span_take_prefix(&text, "-") ||
           (words_take_number(&text, &range->last) && range->last >= range->first);
}

struct walk {
    name_visitor visit;
    void *data;
    char name[NAME_BYTES];
};

/* The name's first `used` bytes are settled. It recurs once for each pair of brackets, and each
 * adds to the name, which is bounded. Every branch reaches a name or ends the walk. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool expand(struct walk *walk, size_t used, struct span rest)
{
    struct span plain = take_until(&rest, '[');
    if (used + plain.length + MOST_DIGITS >= NAME_BYTES)
        return false;
    used +=
        (size_t)snprintf(walk->name + used, NAME_BYTES - used, "%.*s", (int)plain.length, plain.at);
    if (!rest.length)
        return walk->visit(walk->name, walk->data);

    struct span ranges = take_until(&rest, ']');
    struct range range = {0};
    for (struct span text; words_next(&ranges, ",", &text);) {
        if (!read_range(text, &range))
            return false;
        for (uint32_t number = range.first; number <= range.last; number++) {
            int digits =
                snprintf(walk->name + used, NAME_BYTES - used, "%0*u", range.width, number);
            if (!expand(walk, used + (size_t)digits, rest))
                return false;
        }
    }
    return range.width > 0;
}

bool words_expand(struct span list, name_visitor visit, void *data)
{
    struct walk walk = {.visit = visit, .data = data};
    for (struct span pattern; words_next(&list, ",", &pattern);) {
        if (!expand(&walk, 0, pattern))
            return false;
    }
    return true;
}

static bool ranges_have(struct span ranges, struct span digits)
{
    char spelt[MOST_DIGITS + 1];
    uint32_t number = 0;
    if (!words_take_number(&(struct span){digits.at, digits.length}, &number))
        return false;
    for (struct span text; words_next(&ranges, ",", &text);) {
        struct range range;
        if (read_range(text, &range) && number >= range.first && number <= range.last &&
            snprintf(spelt, sizeof spelt, "%0*u", range.width, number) == (int)digits.length)
            return true;
    }
    return false;
}

/* places[i] says that the pattern so far can spell the name's first i bytes. */
static bool pattern_has(struct span pattern, struct span name)
{
    bool places[NAME_BYTES] = {true};
    while (pattern.length && memchr(places, true, name.length + 1)) {
        bool next[NAME_BYTES] = {false};
        struct span plain = take_until(&pattern, '[');
        bool has_ranges = pattern.length > 0;
        struct span ranges = take_until(&pattern, ']');
        for (size_t at = plain.length; at <= name.length; at++) {
            size_t start = at - plain.length;
            if (!places[start] || memcmp(name.at + start, plain.at, plain.length) != 0)
                continue;
            next[at] |= !has_ranges;
            for (size_t end = at; has_ranges && is_digit(name.at[end]); end++)
                next[end + 1] |= ranges_have(ranges, (struct span){name.at + at, end + 1 - at});
        }
        memcpy(places, next, sizeof places);
    }
    return places[name.length];
}

bool words_list_has(struct span list, const char *name)
{
    struct span wanted = span_of(name);
    for (struct span pattern; wanted.length < NAME_BYTES && words_next(&list, ",", &pattern);) {
        if (pattern_has(pattern, wanted))
            return true;
    }
    return false;
}

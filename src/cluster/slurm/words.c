#include "cluster/slurm/words.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_DIGITS = 9,
    NAME_BYTES = 256
};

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

struct walk {
    name_visitor visit;
    void *data;
    char name[NAME_BYTES];
};

/* The name's first `used` bytes are settled. It recurs once for each pair of brackets, and each
 * adds to the name, which is bounded. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool expand(struct walk *walk, size_t used, struct span rest)
{
    struct span plain = take_until(&rest, '[');
    if (used + plain.length + MOST_DIGITS >= NAME_BYTES)
        return true;
    used +=
        (size_t)snprintf(walk->name + used, NAME_BYTES - used, "%.*s", (int)plain.length, plain.at);
    if (!rest.length)
        return walk->visit(walk->name, walk->data);

    struct span ranges = take_until(&rest, ']');
    for (struct span range; words_next(&ranges, ",", &range);) {
        const char *start = range.at;
        uint32_t first = 0;
        if (!words_take_number(&range, &first))
            continue;
        int width = (int)(range.at - start);
        uint32_t last = first;
        if (span_take_prefix(&range, "-") && !words_take_number(&range, &last))
            continue;
        for (uint32_t number = first; number <= last; number++) {
            int digits = snprintf(walk->name + used, NAME_BYTES - used, "%0*u", width, number);
            if (!expand(walk, used + (size_t)digits, rest))
                return false;
        }
    }
    return true;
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

static bool differs(const char *name, void *wanted)
{
    return !span_equals(span_of(name), *(const struct span *)wanted);
}

bool words_list_has(struct span list, const char *name)
{
    struct span wanted = span_of(name);
    return !words_expand(list, differs, &wanted);
}

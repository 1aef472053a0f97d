#include "config/text.h"

#include "base/log.h"
#include "base/units.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static size_t common_length(struct span span, const char *word)
{
    size_t length = 0;
    while (length < span.length && word[length] &&
           lower_ascii(span.at[length]) == lower_ascii(word[length]))
        length++;
    return length;
}

static struct span skip(struct span span, size_t length)
{
    return (struct span){span.at + length, span.length - length};
}

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

bool span_equals(struct span a, struct span b)
{
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

bool span_is(struct span span, const char *word)
{
    return span.length == strlen(word) && common_length(span, word) == span.length;
}

bool span_take_prefix(struct span *span, const char *word)
{
    size_t length = strlen(word);
    if (common_length(*span, word) != length)
        return false;
    *span = skip(*span, length);
    return true;
}

bool span_take_suffix(struct span *span, const char *word)
{
    size_t length = strlen(word);
    if (span->length < length || !span_is(skip(*span, span->length - length), word))
        return false;
    span->length -= length;
    return true;
}

struct span span_trim(struct span span)
{
    static const char *const spaces[] = {" ", "\t", "\r", "\n", u8"\u00a0", u8"\u2009", u8"\u202f"};
    size_t before;
    do {
        before = span.length;
        for (size_t i = 0; i < COUNT_OF(spaces); i++) {
            span_take_prefix(&span, spaces[i]);
            span_take_suffix(&span, spaces[i]);
        }
    } while (span.length != before);
    return span;
}

bool span_resembles(struct span typed, const char *word)
{
    size_t same = common_length(typed, word);
    struct span rest = skip(typed, same);
    const char *wanted = word + same;
    if (rest.length == 0)
        return same >= 3 || (same > 0 && strlen(wanted) <= 1);
    /* One slip turns a short word into too many others. */
    if (strlen(word) <= 3)
        return false;
    if (span_is(skip(rest, 1), wanted))
        return true;
    if (!wanted[0])
        return false;
    if (span_is(rest, wanted + 1) || span_is(skip(rest, 1), wanted + 1))
        return true;
    return rest.length >= 2 && wanted[1] && lower_ascii(rest.at[0]) == lower_ascii(wanted[1]) &&
           lower_ascii(rest.at[1]) == lower_ascii(wanted[0]) && span_is(skip(rest, 2), wanted + 2);
}

size_t printable_bytes(const char *text)
{
    /* The least code point of each length: below it lie overlong forms and the C1 controls. */
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x80)
        return at[0] >= 0x20 && at[0] != 0x7f;
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return 0;

    size_t length = 2U + (at[0] >= 0xe0) + (at[0] >= 0xf0);
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = (point << 6) | (at[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= least[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

struct quoted quote(const char *text)
{
    struct quoted out = {"'"};
    size_t used = 1;
    while (*text && used < sizeof out.text - sizeof "\\xff...'") {
        size_t length = printable_bytes(text);
        if (length && !log_unsafe_bytes(text)) {
            memcpy(out.text + used, text, length);
            used += length;
            text += length;
        } else {
            used += (size_t)snprintf(out.text + used, sizeof out.text - used, "\\x%02x",
                                     (unsigned char)*text++);
        }
    }
    (void)snprintf(out.text + used, sizeof out.text - used, "%s'", *text ? "..." : "");
    return out;
}

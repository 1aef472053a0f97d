#include "base/symbol.h"

#include <stdio.h>
#include <string.h>

#define CUT "..."
#define ANONYMOUS "_GLOBAL__N"

struct writer {
    struct shown_symbol shown;
    size_t length;
    size_t cut_at; /* the last place between characters that leaves room for the mark */
    bool full;
};

static void add_part(struct writer *writer, const char *text, size_t most_bytes)
{
    for (size_t i = 0; i < most_bytes && text[i] && !writer->full; i++) {
        unsigned char byte = (unsigned char)text[i];
        char piece[sizeof "\\xff"] = {text[i]};
        size_t bytes = 1;
        if (byte < ' ' || byte > '~')
            bytes = (size_t)snprintf(piece, sizeof piece, "\\x%02x", byte);
        if (writer->length + strlen(CUT) <= SYMBOL_SHOWN_BYTES)
            writer->cut_at = writer->length;
        writer->full = writer->length + bytes > SYMBOL_SHOWN_BYTES;
        if (writer->full)
            memcpy(writer->shown.text + writer->cut_at, CUT, sizeof CUT);
        else
            memcpy(writer->shown.text + writer->length, piece, bytes);
        writer->length += bytes;
    }
}

static void add(struct writer *writer, const char *text)
{
    add_part(writer, text, SYMBOL_SHOWN_BYTES + 1);
}

/* Each scope is a length and a name. What follows them needs a demangler. */
static void add_outline(struct writer *writer, const char *at)
{
    bool nested = *at == 'N';
    at += nested;
    do {
        size_t bytes = 0;
        at += *at == 'L';
        for (; *at >= '0' && *at <= '9' && bytes <= SYMBOL_SHOWN_BYTES; at++)
            bytes = (bytes * 10) + (size_t)(*at - '0');
        if (!bytes)
            break;
        add(writer, writer->length ? "::" : "");
        if (strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0)
            add(writer, "(anonymous namespace)");
        else
            add_part(writer, at, bytes);
        at += strnlen(at, bytes);
    } while (nested);
    if (writer->length)
        add(writer, *at == 'I' ? "<" CUT ">" : "(" CUT ")");
}

struct shown_symbol symbol_show(const char *name, const char *demangled)
{
    struct writer writer = {0};
    if (!demangled && symbol_is_mangled(name) &&
        strnlen(name, SYMBOL_SHOWN_BYTES + 1) > SYMBOL_SHOWN_BYTES)
        add_outline(&writer, name + 2);
    if (!writer.length)
        add(&writer, demangled ? demangled : name);
    return writer.shown;
}

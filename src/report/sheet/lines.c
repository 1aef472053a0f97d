#include "report/sheet/lines.h"

#include "base/utf8.h"
#include "report/sheet/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct lines {
    char *path;
    struct decoder decoder;
    unsigned most_mib; /* 0 for no limit */
    size_t read_bytes;
    size_t number;  /* of the last line begun */
    bool after_cr;  /* an LF that comes next belongs to it */
    const char *at; /* in `chunk`, which has a NUL at `end` */
    const char *end;
    char chunk[DECODER_MOST_BYTES + 1];
    char text[LINES_MOST_BYTES + 2];
};

/* Standard input cannot be opened anew if it is a socket, or another user's pipe. */
static int open_text(const char *path)
{
    if (strcmp(path, LINES_STANDARD_INPUT) == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

struct lines *lines_open(const char *path, struct error *error)
{
    struct lines *lines = calloc(1, sizeof *lines);
    char *copy = strdup(path);
    int fd = lines && copy ? open_text(path) : -1;
    if (fd < 0) {
        int cause = errno;
        fail(error, "cannot read %s: %m", path);
        free(lines);
        free(copy);
        errno = cause;
        return NULL;
    }
    lines->path = copy;
    lines->decoder.fd = fd;
    lines->at = lines->end = lines->chunk;
    return lines;
}

void lines_limit(struct lines *lines, unsigned most_mib)
{
    lines->most_mib = most_mib;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    close(lines->decoder.fd);
    free(lines->path);
    free(lines);
}

bool lines_fail(const struct lines *lines, size_t number, struct error *error, const char *format,
                ...)
{
    struct error cause;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    return fail(error, "%s:%zu: %s", lines->path, number, cause.text);
}

/* LINES_READ when there is a byte at `at`. */
static enum lines_step fill(struct lines *lines, struct error *error)
{
    if (lines->at < lines->end)
        return LINES_READ;
    ssize_t got = decoder_read(&lines->decoder, lines->chunk);
    if (got < 0) {
        fail(error, "cannot read %s: %m", lines->path);
        return LINES_FAILED;
    }
    lines->read_bytes += (size_t)got;
    if (lines->most_mib && lines->read_bytes > (size_t)lines->most_mib << 20) {
        fail(error, "%s is larger than %u MiB, the most that Tranche reads; shorten it",
             lines->path, lines->most_mib);
        return LINES_FAILED;
    }
    lines->chunk[got] = '\0';
    lines->at = lines->chunk;
    lines->end = lines->chunk + got;
    return got ? LINES_READ : LINES_END;
}

static enum lines_step pass_nuls(struct lines *lines, size_t number, struct error *error)
{
    enum lines_step step;
    for (size_t count = 0; (step = fill(lines, error)) == LINES_READ; lines->at = lines->end) {
        size_t bytes = (size_t)(lines->end - lines->at);
        count += bytes;
        /* Each byte is compared with the next, and the last with the terminator. */
        if (count > LINES_MOST_NULS || memcmp(lines->at, lines->at + 1, bytes) != 0)
            break;
    }
    if (step != LINES_READ)
        return step;
    lines_fail(lines, number, error,
               "this is not text: it has a NUL byte; if it is compressed or a spreadsheet's own "
               "file, unpack it or save it as CSV");
    return LINES_FAILED;
}

/* LINES_READ when another line begins at `at`. */
static enum lines_step reach_line(struct lines *lines, struct error *error)
{
    enum lines_step step = fill(lines, error);
    if (step == LINES_READ && lines->after_cr && *lines->at == '\n') {
        lines->at++;
        step = fill(lines, error);
    }
    lines->after_cr = false;
    if (step == LINES_READ && !*lines->at)
        return pass_nuls(lines, lines->number + 1, error);
    lines->number += step == LINES_READ;
    return step;
}

/* Adds the text up to the next ending to the line. */
static enum lines_step take_text(struct lines *lines, struct line *line, struct error *error)
{
    enum lines_step step = LINES_READ;
    line->ended = false;
    while (!line->ended && step == LINES_READ) {
        size_t bytes = strcspn(lines->at, "\r\n");
        if (line->length + bytes > LINES_MOST_BYTES) {
            lines_fail(lines, line->number, error, "the line is longer than %d MiB%s",
                       LINES_MOST_BYTES >> 20,
                       line->number < lines->number ? "; is a closing quote missing?" : "");
            return LINES_FAILED;
        }
        memcpy(line->text + line->length, lines->at, bytes);
        line->length += bytes;
        lines->at += bytes;
        line->ended = *lines->at != '\0';
        if (line->ended)
            lines->after_cr = *lines->at++ == '\r';
        else if (lines->at < lines->end)
            step = pass_nuls(lines, lines->number, error);
        else
            step = fill(lines, error);
    }
    line->text[line->length] = '\0';
    return step == LINES_FAILED ? step : LINES_READ;
}

enum lines_step lines_next(struct lines *lines, struct line *line, struct error *error)
{
    enum lines_step step = reach_line(lines, error);
    if (step != LINES_READ)
        return step;
    *line = (struct line){.text = lines->text, .number = lines->number};
    step = take_text(lines, line, error);
    /* Files that were joined have one on later lines too. */
    size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    size_t skipped = 0;
    while (step == LINES_READ && strncmp(line->text + skipped, BYTE_ORDER_MARK, mark_bytes) == 0)
        skipped += mark_bytes;
    line->length -= skipped;
    if (skipped)
        memmove(line->text, line->text + skipped, line->length + 1);
    return step;
}

enum lines_step lines_extend(struct lines *lines, struct line *line, struct error *error)
{
    enum lines_step step = reach_line(lines, error);
    if (step != LINES_READ)
        return step;
    line->text[line->length++] = '\n';
    return take_text(lines, line, error);
}

#include "report/log/sequel.h"

#include "base/utf8.h"
#include "report/sheet/lines.h"
#include "report/sheet/row.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define CSV_HEADER_PART(id, name) name ","

enum {
    MOST_LINE_BYTES = 16384 /* several times the longest row */
};

/* How a row starts, with 0 for any digit. */
static const char *const row_starts[] = {
    [FORMAT_CSV] = LOG_TIME_FORM ",",
    [FORMAT_JSON_LINES] = "{\"time\":\"" LOG_TIME_FORM "\",\"elapsed_seconds\":",
};

struct piece {
    char text[MOST_LINE_BYTES + 1]; /* one line, without its ending */
    off_t start;
    off_t end;
};

/* Whether the text is as the form says, as far as both go. */
static bool fits(const char *text, const char *form)
{
    for (; *text && *form; text++, form++) {
        if (*form == '0' ? !isdigit((unsigned char)*text) : *text != *form)
            return false;
    }
    return true;
}

static bool read_at(int fd, char *bytes, off_t start, off_t end, struct error *error)
{
    ssize_t count = pread(fd, bytes, (size_t)(end - start), start);
    if (count < 0)
        return fail(error, "%m");
    bytes[count] = '\0';
    return count == end - start || fail(error, "it changed while it was read");
}

/* Moves *end back over line endings and spaces, and the NULs that a crash can leave. */
static bool skip_back(int fd, off_t *end, struct error *error)
{
    char bytes[MOST_LINE_BYTES + 1];
    for (off_t floor = *end - LINES_MOST_NULS; *end > 0 && *end >= floor;) {
        off_t start = max_i64(max_i64(0, floor - 1), *end - MOST_LINE_BYTES);
        if (!read_at(fd, bytes, start, *end, error))
            return false;
        for (; *end > start; --*end) {
            char last = bytes[*end - start - 1];
            if (last && !strchr(" \t\r\n", last))
                return true;
        }
    }
    return *end == 0 ||
           fail(error, "it ends in over %d MiB of NUL bytes or blanks", LINES_MOST_NULS >> 20);
}

static bool read_first_line(int fd, off_t size, struct piece *line, bool *crlf, struct error *error)
{
    char *text = line->text;
    if (!read_at(fd, text, 0, min_i64(size, MOST_LINE_BYTES), error))
        return false;
    if (size > 1 && (!text[0] || !text[1] || (unsigned char)text[0] >= 0xfe))
        return fail(error, "it is not UTF-8 text");
    size_t start = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    start += strspn(text + start, "\r\n");
    size_t end = start + strcspn(text + start, "\r\n");
    *crlf = text[end] == '\r' && text[end + 1] == '\n';
    if (text[end] == '\r' && !*crlf && text[end + 1])
        return fail(error, "its lines end in CR alone");
    text[end] = '\0';
    memmove(text, text + start, end - start + 1);
    line->start = (off_t)start;
    line->end = (off_t)end;
    return true;
}

/* The last line before `end` that is not empty, which starts no earlier than `floor`. */
static bool read_last_line(int fd, off_t floor, off_t end, struct piece *line, struct error *error)
{
    if (!skip_back(fd, &end, error))
        return false;
    off_t start = clamp_i64(end - MOST_LINE_BYTES, min_i64(floor, end), end);
    if (!read_at(fd, line->text, start, end, error))
        return false;
    const char *newline = memrchr(line->text, '\n', (size_t)(end - start));
    size_t skipped = newline ? (size_t)(newline + 1 - line->text) : 0;
    line->start = start + (off_t)skipped;
    line->end = end;
    memmove(line->text, line->text + skipped, (size_t)(end - line->start) + 1);
    return true;
}

/* Returns the number of cells, which lie in `copy`; 0 for a line that cannot be split. */
static size_t split(const struct piece *line, struct piece *copy, char *cells[COLUMN_COUNT])
{
    size_t count = 0;
    *copy = *line;
    return row_split(copy->text, ',', cells, COLUMN_COUNT, &count) == ROW_SPLIT ? count : 0;
}

/* How many cells the rows under this header have, if it is one. */
static size_t count_columns(const struct piece *header)
{
    struct piece copy;
    char *cells[COLUMN_COUNT];
    return split(header, &copy, cells);
}

static bool check_header(const struct piece *line, struct error *error)
{
    struct piece copy;
    char *cells[COLUMN_COUNT];
    char separator = row_first_separator(line->text);
    if (line->text[0] == '{')
        return fail(error, "it holds JSON lines, not CSV");
    if (separator && separator != ',')
        return fail(error, "its first line has %s between cells, not commas",
                    separator == ';' ? "semicolons" : "tabs");
    size_t count = split(line, &copy, cells);
    if (count == 0 || strcasecmp(cells[0], log_column_name(COLUMN_TIME)) != 0)
        return fail(error, "its first line is not the header of a log from 'tranche record'");
    for (size_t i = 0; i < min_u64(count, COLUMN_COUNT); i++) {
        if (strcasecmp(cells[i], log_column_name(i)) != 0)
            return fail(error, "column %zu of its first line is '%s', not '%s'", i + 1,
                        label_of(cells[i], LABEL_SOURCE_BYTES).text, log_column_name(i));
    }
    return (count >= LOG_LEAST_COLUMNS && count <= COLUMN_COUNT) ||
           fail(error, "its first line has %zu columns, not %d", count, COLUMN_COUNT);
}

static bool check_time(const char *text, const char *which, struct error *error)
{
    return (strlen(text) == strlen(LOG_TIME_FORM) && fits(text, LOG_TIME_FORM)) ||
           fail(error, "its %s line has the time '%s', not one like 2026-01-02T03:04:05.678Z",
                which, label_of(text, LABEL_SOURCE_BYTES).text);
}

static bool check_csv_row(const struct piece *line, size_t columns, struct error *error)
{
    struct piece copy;
    char *cells[COLUMN_COUNT];
    if (split(line, &copy, cells) != columns)
        return fail(error, "its last line is not a row of %zu cells", columns);
    return check_time(cells[COLUMN_TIME], "last", error);
}

static bool check_object(json_t *object, const char *which, struct error *error)
{
    json_t *values[COLUMN_COUNT];
    size_t columns = 0;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        values[column] = json_object_get(object, log_column_name(column));
        columns += values[column] != NULL;
    }
    if (!json_is_string(values[COLUMN_TIME]) || !json_is_number(values[COLUMN_ELAPSED]) ||
        !json_is_string(values[COLUMN_KIND]))
        return fail(error, "its %s line is not a row with a time, elapsed seconds and a kind",
                    which);
    if (columns < json_object_size(object))
        return fail(error, "its %s line has keys that this release does not write", which);
    return check_time(json_string_value(values[COLUMN_TIME]), which, error);
}

static bool check_json_row(const struct piece *line, const char *which, struct error *error)
{
    json_error_t cause;
    json_t *object = json_loads(line->text, 0, &cause);
    bool is_row = object ? check_object(object, which, error)
                         : fail(error, "its %s line is not JSON (%s)", which,
                                label_of(cause.text, LABEL_SOURCE_BYTES).text);
    json_decref(object);
    return is_row;
}

static bool check_first(const struct piece *line, enum log_format format, struct error *error)
{
    struct error unused;
    if (format == FORMAT_CSV)
        return check_header(line, error);
    if (check_header(line, &unused))
        return fail(error, "it holds CSV, not JSON lines");
    return check_json_row(line, "first", error);
}

static bool check_line(const struct piece *line, const struct piece *first, enum log_format format,
                       struct error *error)
{
    if (!check_first(first, format, error))
        return false;
    if (line->start <= first->start)
        return true;
    return format == FORMAT_CSV ? check_csv_row(line, count_columns(first), error)
                                : check_json_row(line, "last", error);
}

/* Whether the brace that ends a flat object has come. One in a name does not count. */
static bool is_closed(const char *text)
{
    for (bool in_string = false; *text; text++) {
        if (*text == '}' && !in_string)
            return true;
        in_string ^= *text == '"';
        text += *text == '\\' && text[1];
    }
    return false;
}

/* Only what we could have been writing is ever dropped. */
static bool could_be_cut(const struct piece *line, const struct piece *first,
                         enum log_format format)
{
    static const char header[] = LOG_COLUMNS(CSV_HEADER_PART);
    struct piece copy;
    char *cells[COLUMN_COUNT];
    if (format == FORMAT_JSON_LINES)
        return !is_closed(line->text) && fits(line->text, row_starts[format]);
    if (line->start > first->start)
        return split(line, &copy, cells) < count_columns(first) &&
               fits(line->text, row_starts[format]);
    size_t length = strlen(line->text);
    return length < strlen(header) && fits(line->text, header) &&
           (header[length] != ',' || count_columns(line) < LOG_LEAST_COLUMNS);
}

/* Sets *length to that of the line ending that follows the line, with any spaces before it. */
static bool measure_ending(int fd, const struct piece *line, off_t size, off_t *length,
                           struct error *error)
{
    char after[MOST_LINE_BYTES + 1];
    if (!read_at(fd, after, line->end, min_i64(size, line->end + MOST_LINE_BYTES), error))
        return false;
    const char *newline = strchr(after, '\n');
    *length = newline ? newline + 1 - after : 0;
    return true;
}

bool sequel_plan(struct sequel *sequel, int fd, enum log_format format, struct error *error)
{
    *sequel = (struct sequel){0};
    struct stat file;
    struct piece first;
    struct piece last;
    off_t ending = 0;
    if (fstat(fd, &file) != 0)
        return fail(error, "%m");
    off_t end = file.st_size;
    if (!skip_back(fd, &end, error))
        return false;
    if (end == 0)
        return true;
    if (!read_first_line(fd, file.st_size, &first, &sequel->crlf, error) ||
        !read_last_line(fd, first.start, end, &last, error) ||
        !measure_ending(fd, &last, file.st_size, &ending, error))
        return false;

    bool is_first = last.start <= first.start;
    sequel->drops_a_row = ending == 0 && could_be_cut(&last, &first, format);
    if (sequel->drops_a_row && is_first)
        return true;
    if (sequel->drops_a_row && (!read_last_line(fd, first.start, last.start, &last, error) ||
                                !measure_ending(fd, &last, file.st_size, &ending, error)))
        return false;
    sequel->kept_bytes = last.end + ending;
    sequel->lacks_ending = ending == 0;
    if (!check_line(&last, &first, format, error))
        return false;
    sequel->missing_columns = format == FORMAT_CSV ? COLUMN_COUNT - count_columns(&first) : 0;
    return true;
}

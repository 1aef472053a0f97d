/* Reading a counter file: rows of "FIELD, type, help". */
#include "report/label.h"
#include "report/metrics/catalogue.h"
#include "report/metrics/counters.h"
#include "report/sheet/lines.h"
#include "report/sheet/row.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_FILE_MIB = 4,
    MOST_ROWS = 4096, /* several times as many as DCGM has fields */
    MOST_CELLS = 64,
    MOST_QUOTED_BYTES = 16 << 10,
    ROW_CELLS = 3
};

static const char *const TYPES[] = {"gauge", "counter", "histogram", "summary", "label"};
static const char *const *const LABEL_TYPE = &TYPES[COUNT_OF(TYPES) - 1];

struct reader {
    struct counter_list *list;
    struct lines *lines;
    struct line line;
    size_t row_count;
    void (*warn)(const char *text);
};

/* Without the empty cells that a spreadsheet puts before and after a row. */
struct cells {
    char *all[MOST_CELLS];
    char **at;
    size_t count;
};

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

static const char *const *find_type(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (strcasecmp(text, TYPES[i]) == 0)
            return &TYPES[i];
    }
    return NULL;
}

static bool is_field(const char *name)
{
    return strlen(name) < COUNTER_NAME_BYTES && (field_find(name) || catalogue_has(name));
}

static struct label shown(const char *text)
{
    return label_of(text, LABEL_SOURCE_BYTES);
}

static bool is_comment(const char *text)
{
    return text[strspn(text, " \"" ROW_SEPARATORS)] == '#';
}

/* Rows that were pasted from a web page have them. */
static void replace_no_break_spaces(struct line *line)
{
    char *out = line->text;
    for (const char *in = line->text; *in; in++) {
        bool is_one = in[0] == '\xc2' && in[1] == '\xa0';
        *out++ = (char)(is_one ? ' ' : *in);
        in += is_one;
    }
    *out = '\0';
    line->length = (size_t)(out - line->text);
}

/* Tabs may also only line up the columns of a file that has another separator. */
static char separator_of(const char *text)
{
    text += strspn(text, " \t");
    char first = row_first_separator(text);
    if (first != '\t')
        return (char)(first ? first : ',');
    const char *tab = strchr(text, '\t');
    char next = tab[strspn(tab, " \t")];
    return (char)(next == ',' || next == ';' ? next : first);
}

/* A spreadsheet keeps the spaces after the commas, and then puts them in quotes. */
static char *trimmed(char *cell)
{
    for (char *at = cell; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    cell += strspn(cell, " ");
    for (char *end = cell + strlen(cell); end > cell && end[-1] == ' ';)
        *--end = '\0';
    return cell;
}

/* A quoted cell may go on over several lines. One that the file's end cuts short is kept. */
static bool split(struct reader *reader, struct cells *cells, struct error *error)
{
    struct line *line = &reader->line;
    char separator = separator_of(line->text);
    enum row_result result;
    while ((result = row_split(line->text, separator, cells->all, MOST_CELLS, &cells->count)) ==
           ROW_OPEN_QUOTE) {
        enum lines_step step = lines_extend(reader->lines, line, error);
        if (step == LINES_FAILED)
            return false;
        if (line->length > MOST_QUOTED_BYTES ||
            (step == LINES_END && (line->ended || strchr(line->text, '\n'))))
            return lines_fail(reader->lines, line->number, error, "a quote is never closed");
        if (step == LINES_END)
            *strrchr(line->text, '"') = ' ';
    }
    if (result == ROW_TEXT_AFTER_QUOTE)
        return lines_fail(reader->lines, line->number, error,
                          "text follows a closing quote; write a quote within quotes as \"\"");
    cells->count = min_u64(cells->count, MOST_CELLS);
    for (size_t i = 0; i < cells->count; i++)
        cells->all[i] = trimmed(cells->all[i]);
    while (cells->count > 1 && !cells->all[cells->count - 1][0])
        cells->count--;
    for (cells->at = cells->all; cells->count > 1 && !cells->at[0][0]; cells->at++)
        cells->count--;
    return true;
}

/* What stands above the first field, unless it may be a field's row that went wrong. */
static bool is_heading(const struct reader *reader, const struct cells *cells)
{
    if (reader->list->count || starts_with(cells->at[0], "DCGM_FI_"))
        return false;
    for (size_t i = 0; i < cells->count; i++) {
        if (is_field(cells->at[i]) || (i == 1 && find_type(cells->at[i])))
            return false;
    }
    return true;
}

static bool is_cut(const struct reader *reader, const struct cells *cells)
{
    if (reader->line.ended || cells->count > 2)
        return false;
    if (cells->count == 1)
        return true;
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (starts_with(TYPES[i], cells->at[1]))
            return !find_type(cells->at[1]);
    }
    return false;
}

static bool check_name(const struct reader *reader, const char *name, struct error *error)
{
    if (is_field(name))
        return true;
    struct field_name near = catalogue_nearest(name);
    if (near.text[0])
        return lines_fail(reader->lines, reader->line.number, error,
                          "'%s' is not a DCGM field; did you mean %s?", shown(name).text,
                          near.text);
    return lines_fail(reader->lines, reader->line.number, error,
                      "'%s' is not a DCGM field; a row looks like "
                      "'DCGM_FI_DEV_GPU_TEMP, gauge, help', and a comment starts with #",
                      shown(name).text);
}

static bool check_rest(const struct reader *reader, const struct cells *cells, struct error *error)
{
    const struct lines *lines = reader->lines;
    size_t number = reader->line.number;
    const char *name = cells->at[0];
    if (cells->count < 2)
        return lines_fail(lines, number, error, "%s has no type; write '%s, gauge, help'", name,
                          name);
    const char *const *type = find_type(cells->at[1]);
    if (!type)
        return lines_fail(lines, number, error,
                          "'%s' is not a type; use gauge, counter, histogram, summary or label",
                          shown(cells->at[1]).text);
    if (cells->count > ROW_CELLS)
        return lines_fail(lines, number, error,
                          "the row has %zu cells, not field, type and help; put the help in "
                          "quotes if '%s' is part of it",
                          cells->count, shown(cells->at[cells->count - 1]).text);
    const struct dcgm_field *field = field_find(name);
    if (field && field_is_text(field) && type != LABEL_TYPE)
        return lines_fail(lines, number, error, "%s is text, so its type must be label", name);
    if (field && field_is_count(field) && type == LABEL_TYPE)
        return lines_fail(lines, number, error, "%s cannot be a label; use gauge", name);
    return true;
}

static const struct counter *find_counter(const struct counter_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcasecmp(list->counters[i].name, name) == 0)
            return &list->counters[i];
    }
    return NULL;
}

static bool add_row(struct reader *reader, const struct cells *cells, struct error *error)
{
    const char *const *type = find_type(cells->at[1]);
    struct counter counter = {.field = field_find(cells->at[0]),
                              .type = type == LABEL_TYPE ? NULL : *type,
                              .line = reader->line.number};
    (void)snprintf(counter.name, sizeof counter.name, "%s", cells->at[0]);

    struct error warning;
    const struct counter *first = find_counter(reader->list, counter.name);
    if (first && first->type != counter.type) {
        lines_fail(reader->lines, counter.line, &warning,
                   "%s is also on line %zu with another type, and that line counts", counter.name,
                   first->line);
        reader->warn(warning.text);
    }
    if (first)
        return true;
    if (!counter.field) {
        lines_fail(reader->lines, counter.line, &warning, "%s is left out: only DCGM reads it",
                   counter.name);
        reader->warn(warning.text);
    }
    const char *help = cells->count == ROW_CELLS ? cells->at[2] : counter.name;
    return counters_append(reader->list, &counter, help, error);
}

static bool take_line(struct reader *reader, struct error *error)
{
    struct cells cells;
    const char *text = reader->line.text;
    replace_no_break_spaces(&reader->line);
    /* A title's quotes need not be those of a row. */
    bool is_title = !reader->list->count && !strchr(text, '_') && strchr(text, '"');
    if (row_is_blank(text) || is_comment(text) || is_title)
        return true;
    if (++reader->row_count > MOST_ROWS)
        return lines_fail(reader->lines, reader->line.number, error,
                          "a counter file has at most %d rows besides comments", MOST_ROWS);
    if (!split(reader, &cells, error))
        return false;
    if (is_heading(reader, &cells))
        return true;
    if (is_cut(reader, &cells)) {
        struct error warning;
        lines_fail(reader->lines, reader->line.number, &warning,
                   "the last line is cut short, so '%s' is left out", shown(cells.at[0]).text);
        reader->warn(warning.text);
        return true;
    }
    return check_name(reader, cells.at[0], error) && check_rest(reader, &cells, error) &&
           add_row(reader, &cells, error);
}

static bool is_only_of_1x(const char *name)
{
    return !starts_with(name, "DCGM_FI_") && !starts_with(name, "DCGM_EXP_");
}

/* Some names of 1.x differ from today's only in their case, which a file may have lost. Its other
 * names tell which it means. */
static void settle_case(struct counter_list *list)
{
    bool is_1x = false;
    for (size_t i = 0; i < list->count; i++)
        is_1x |= is_only_of_1x(list->counters[i].name);
    for (size_t i = 0; i < list->count; i++) {
        char *name = list->counters[i].name;
        bool lower = is_only_of_1x(name) || (is_1x && starts_with(name, "DCGM_FI_PROF_"));
        for (; *name; name++)
            *name = (char)(lower ? tolower((unsigned char)*name) : toupper((unsigned char)*name));
    }
}

bool counters_read(struct counter_list *list, const char *path, void (*warn)(const char *text),
                   struct error *error)
{
    struct reader reader = {.list = list, .lines = lines_open(path, error), .warn = warn};
    if (!reader.lines)
        return false;
    lines_limit(reader.lines, MOST_FILE_MIB);
    enum lines_step step;
    do
        step = lines_next(reader.lines, &reader.line, error);
    while (step == LINES_READ && take_line(&reader, error));
    lines_close(reader.lines);
    if (step != LINES_END)
        return false;
    settle_case(list);
    return list->count > 0 ||
           fail(error, "%s lists no field; a row looks like 'DCGM_FI_DEV_GPU_TEMP, gauge, help'",
                path);
}

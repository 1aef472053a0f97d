#include "report/plot/read/cells.h"
#include "report/sheet/row.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_CELLS = 256,
    LONGEST_HEADER_BYTES = 8192,
    MOST_LINES_IN_ROW = 64
};

struct header {
    char separator;
    size_t count;
    enum log_column columns[MOST_CELLS];
    enum log_column repeated; /* COLUMN_COUNT if none is */
};

struct csv {
    struct source *source;
    struct header header;
    struct cells cells;

    /* A row that is not whole is an error, unless a header or the end of the file comes next. */
    size_t short_line;
    size_t short_count;
};

static bool split_header(const char *text, char separator, struct header *header)
{
    char copy[LONGEST_HEADER_BYTES];
    char *names[MOST_CELLS];
    *header = (struct header){.separator = separator, .repeated = COLUMN_COUNT};
    if (!memccpy(copy, text, '\0', sizeof copy) ||
        row_split(copy, separator, names, MOST_CELLS, &header->count) != ROW_SPLIT ||
        header->count > MOST_CELLS)
        return false;
    bool has[COLUMN_COUNT + 1] = {false};
    for (size_t i = 0; i < header->count; i++) {
        enum log_column column = header->columns[i] = cells_column_named(names[i]);
        if (has[column] && column != COLUMN_COUNT)
            header->repeated = column;
        has[column] = true;
    }
    return has[COLUMN_TIME] && has[COLUMN_KIND];
}

static bool parse_header(const char *text, struct header *header)
{
    if (isdigit((unsigned char)text[0]) || !strcasestr(text, log_column_name(COLUMN_KIND)))
        return false;
    for (const char *separator = ROW_SEPARATORS "|"; *separator; separator++) {
        if (split_header(text, *separator, header))
            return true;
    }
    return false;
}

bool csv_is_header(const char *text)
{
    struct header header;
    return parse_header(text, &header);
}

bool csv_check_size(struct source *source)
{
    const char *text = source_text(source);
    char separator = row_first_separator(text);
    size_t cells = 1;
    for (const char *at = text; separator && (at = strchr(at, separator)); at++)
        cells++;
    bool is_large = cells > MOST_CELLS || strlen(text) >= LONGEST_HEADER_BYTES;
    return !is_large || !separator || !strcasestr(text, log_column_name(COLUMN_TIME)) ||
           !strcasestr(text, log_column_name(COLUMN_KIND)) ||
           source_fail(source, "this header has more than %d columns or %d KiB; remove some",
                       MOST_CELLS, LONGEST_HEADER_BYTES >> 10);
}

static void forgive_short_row(struct csv *csv)
{
    if (csv->short_line)
        logbook_note(csv->source->log, csv->short_line, CUT_LINE_NOTE);
    csv->short_line = 0;
}

static bool refuse_count(const struct csv *csv, size_t line, size_t count)
{
    return lines_fail(csv->source->lines, line, csv->source->error,
                      "this row has %zu cell%s, but the header has %zu", count,
                      count == 1 ? "" : "s", csv->header.count);
}

static bool add_row(struct csv *csv, char **texts)
{
    cells_clear(&csv->cells);
    for (size_t i = 0; i < csv->header.count; i++) {
        const char *text = texts[i];
        bool guarded = text[0] == '\'' && text[1] && strchr(LOG_GUARDED_STARTS, text[1]);
        if (csv->header.columns[i] != COLUMN_COUNT)
            csv->cells.of[csv->header.columns[i]] = text + guarded;
    }
    return cells_add_row(&csv->cells);
}

/* Sets *count to 0 for a last line that ends within quotes. */
static bool split_row(struct csv *csv, char **texts, size_t *count)
{
    struct source *source = csv->source;
    for (int lines = 1;; lines++) {
        enum row_result result =
            row_split(source_text(source), csv->header.separator, texts, MOST_CELLS, count);
        if (result == ROW_SPLIT)
            return true;
        if (result == ROW_TEXT_AFTER_QUOTE)
            return source_fail(source, "a cell goes on after its closing quote");
        enum lines_step step = lines < MOST_LINES_IN_ROW
                                   ? lines_extend(source->lines, &source->line, source->error)
                                   : LINES_END;
        *count = 0;
        if (step != LINES_READ)
            return step == LINES_END &&
                   (lines == 1 || source_fail(source, "a quote opens here and never closes"));
    }
}

static bool read_row(struct csv *csv)
{
    const struct line *line = &csv->source->line;
    const struct header *header = &csv->header;
    if (csv->short_line)
        return refuse_count(csv, csv->short_line, csv->short_count);
    char *texts[MOST_CELLS];
    size_t count;
    if (!split_row(csv, texts, &count))
        return false;
    while (count > header->count && count <= MOST_CELLS && !texts[count - 1][0])
        count--;
    if (count > header->count)
        return refuse_count(csv, line->number, count);
    bool may_be_cut = !line->ended && cells_column_is_used(header->columns[header->count - 1]);
    if (count == header->count && !may_be_cut)
        return add_row(csv, texts);
    csv->short_line = line->number;
    csv->short_count = count;
    return true;
}

static bool read_line(struct csv *csv)
{
    const char *text = source_text(csv->source);
    struct header header;
    if (!parse_header(text, &header))
        return text[0] == '#' || strncasecmp(text, "sep=", 4) == 0 || row_is_blank(text) ||
               read_row(csv);
    forgive_short_row(csv);
    csv->header = header;
    return header.repeated == COLUMN_COUNT ||
           source_fail(csv->source, "two columns are named %s; remove one",
                       log_column_name(header.repeated));
}

bool csv_read(struct source *source)
{
    struct csv csv = {.source = source, .cells.source = source};
    parse_header(source_text(source), &csv.header);
    enum lines_step step = LINES_READ;
    for (; step == LINES_READ; step = source_next(source)) {
        if (!read_line(&csv))
            return false;
    }
    if (step == LINES_END)
        forgive_short_row(&csv);
    return step == LINES_END;
}

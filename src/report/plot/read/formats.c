#include "report/plot/read/formats.h"

#include <string.h>

enum {
    MOST_IDLE_LINES = 4000000, /* a spreadsheet may save a million empty rows */
    MOST_IDLE_BYTES = 256 << 20
};

char *source_text(const struct source *source)
{
    char *text = source->line.text;
    while (*text == ' ')
        text++;
    return text;
}

enum lines_step source_next(struct source *source)
{
    enum lines_step step;
    while ((step = lines_next(source->lines, &source->line, source->error)) == LINES_READ) {
        if (source->idle_lines > MOST_IDLE_LINES || source->idle_bytes > MOST_IDLE_BYTES) {
            source_fail(source,
                        "over %d lines or %d MiB before this line have no row or scrape; this is "
                        "not a log that plot reads",
                        MOST_IDLE_LINES, MOST_IDLE_BYTES >> 20);
            return LINES_FAILED;
        }
        source->idle_lines++;
        source->idle_bytes += source->line.length;
        const char *text = source_text(source);
        if (text[strspn(text, " \t\x1a")])
            break;
    }
    return step;
}

/* Whatever stands before the first line of a known format is a title. */
static bool read_any(struct source *source)
{
    struct heading heading = {0};
    size_t first_line = 0;
    bool has_large_header = false; /* an error only if nothing else is found */
    enum lines_step step;
    while ((step = source_next(source)) == LINES_READ) {
        char *text = source_text(source);
        if (text[0] == '{' && !heading.line)
            return jsonl_read(source);
        if (csv_is_header(text))
            return csv_read(source);
        const char *rest = scrapes_take_heading(text, source->line.number, &heading);
        if (rest)
            source_use_line(source);
        if (scrapes_is_page(rest ? rest : text))
            return scrapes_read(source, &heading);
        if (text[0] == '{' && strstr(text, "\"kind\""))
            return jsonl_read(source);
        has_large_header = has_large_header || !csv_check_size(source);
        first_line = first_line ? first_line : source->line.number;
    }
    if (step == LINES_FAILED || (has_large_header && !heading.line))
        return false;
    if (!first_line)
        return fail(source->error, "%s is empty", source->log->path);
    if (heading.line)
        return lines_fail(source->lines, heading.line, source->error,
                          "no metrics follow this time, or any before it; every scrape failed");
    return lines_fail(source->lines, first_line, source->error,
                      "this is not a log that plot reads: it has no header with the columns 'time' "
                      "and 'kind', no JSON lines, and no dcgm-exporter scrapes");
}

bool logbook_read(struct logbook *log, const char *path, enum date_order order, struct error *error)
{
    *log = (struct logbook){
        .path = path, .spool = spool_new(), .calendar = {.path = path, .order = order}};
    if (!log->spool)
        return fail(error, "out of memory");
    struct source source = {.log = log, .lines = lines_open(path, error), .error = error};
    bool read = source.lines && read_any(&source);
    lines_close(source.lines);
    if (read && !log->reading_count)
        return fail(error, "%s has no samples to plot", path);
    return read && calendar_settle(&log->calendar, log->spool, error);
}

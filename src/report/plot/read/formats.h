/* The readers of each format. Each starts at the line that was just read, and goes to the end. */
#ifndef TRANCHE_REPORT_PLOT_READ_FORMATS_H
#define TRANCHE_REPORT_PLOT_READ_FORMATS_H

#include "report/plot/logbook.h"
#include "report/sheet/lines.h"

#define CUT_LINE_NOTE "this line is cut short, and is left out"

struct source {
    struct logbook *log;
    struct lines *lines;
    struct line line;
    struct error *error;
    size_t idle_lines; /* since the last line that was of use */
    size_t idle_bytes;
};

/* Steps to the next line that is not blank. A log may be of any length, but so that an endless
 * stream of something else ends, a long stretch with nothing of use is an error. */
enum lines_step source_next(struct source *source);

/* Says that the line is a row, a series or a scrape's time. */
static inline void source_use_line(struct source *source)
{
    source->idle_lines = source->idle_bytes = 0;
}

/* The line from its first character that is no space. */
char *source_text(const struct source *source);

/* Sets the error, with the file and the line, and returns false. */
#define source_fail(source, ...) \
    lines_fail((source)->lines, (source)->line.number, (source)->error, __VA_ARGS__)

bool csv_is_header(const char *text);

/* Fails for a line that may be a header but for its size. */
bool csv_check_size(struct source *source);
bool csv_read(struct source *source);

bool jsonl_read(struct source *source);

/* A line that dates the scrape after it. */
struct heading {
    char text[80];
    struct stamp stamp;
    size_t line; /* 0 if there is none */
};

bool scrapes_is_page(const char *text);

/* Leaves the heading alone unless the line starts with a time. Returns where the line goes on, or
 * NULL. */
char *scrapes_take_heading(char *text, size_t line, struct heading *heading);
bool scrapes_read(struct source *source, const struct heading *first);

#endif

#include "report/label.h"
#include "report/plot/grow.h"
#include "report/plot/read/formats.h"
#include "report/plot/read/series.h"

#include <string.h>

/* What the current scrape has said of a subject. */
struct draft {
    uint32_t subject;
    double values[FIELD_COUNT];
    size_t families[FIELD_COUNT]; /* in which each value came; 0 if none has */
};

struct scrapes {
    struct source *source;
    struct heading heading;
    int64_t repeats; /* of the heading's time, in a loop that is faster than its clock */
    size_t family;   /* goes up at each comment, and so from one metric to the next */

    struct draft *drafts;
    size_t draft_count;
    size_t draft_room;
    struct map draft_places; /* by subject, from 1 */

    size_t cut_line; /* of a series with no value: an error, unless its scrape ends there */
    size_t first_undated_line;
    size_t count;
    size_t failed_count;
    size_t first_failed_line;
};

static void fill_reading(const struct draft *draft, struct reading *reading)
{
    const double *values = draft->values;
    reading->subject = draft->subject;
    for (int i = 0; i < GAUGE_COUNT; i++)
        reading->gauges[i] = (float)values[i];
    for (int i = 0; i < COUNTER_COUNT; i++)
        reading->counters[i] = values[FIELD_FIRST_COUNTER + i];
    reading->never_attached = values[FIELD_ATTACHED] == 0;
    if (isnan(values[GAUGE_SHARE])) {
        reading->gauges[GAUGE_SHARE] = (float)values[GAUGE_UTILIZATION];
        reading->gauges[GAUGE_UTILIZATION] = NAN;
    }
    if (isnan(values[GAUGE_MEMORY_LIMIT]))
        reading->gauges[GAUGE_MEMORY_LIMIT] =
            (float)(values[GAUGE_MEMORY] + values[FIELD_MEMORY_FREE] +
                    fmax(0, values[FIELD_MEMORY_RESERVED]));
}

static bool finish_scrape(struct scrapes *scrapes)
{
    struct source *source = scrapes->source;
    const struct heading *heading = &scrapes->heading;
    if (!heading->line)
        return true;
    if (scrapes->cut_line)
        logbook_note(source->log, scrapes->cut_line, CUT_LINE_NOTE);
    scrapes->cut_line = 0;
    struct reading reading = reading_unknown();
    reading.time_ms = heading->stamp.time_ms + scrapes->repeats;
    reading.day_first_days = heading->stamp.day_first_days;
    reading.line = (uint32_t)heading->line;
    scrapes->count++;
    if (!scrapes->draft_count) {
        if (!scrapes->failed_count++)
            scrapes->first_failed_line = heading->line;
        return logbook_add(source->log, &reading, source->error);
    }
    for (size_t i = 0; i < scrapes->draft_count; i++) {
        fill_reading(&scrapes->drafts[i], &reading);
        if (!logbook_add(source->log, &reading, source->error))
            return false;
    }
    scrapes->draft_count = 0;
    map_clear(&scrapes->draft_places);
    return true;
}

static bool start_scrape(struct scrapes *scrapes, const struct heading *heading)
{
    if (heading->line == scrapes->heading.line)
        return true;
    source_use_line(scrapes->source);
    if (!finish_scrape(scrapes))
        return false;
    bool repeated = scrapes->heading.line && strcmp(heading->text, scrapes->heading.text) == 0;
    scrapes->repeats = repeated ? scrapes->repeats + 1 : 0;
    scrapes->heading = *heading;
    return calendar_see(&scrapes->source->log->calendar, &heading->stamp, heading->text,
                        heading->line, scrapes->source->error);
}

/* NULL when memory is out. */
static struct draft *draft_for(struct scrapes *scrapes, const struct subject *subject)
{
    struct map_entry place = {.key = subject->id + UINT64_C(1), .number = scrapes->draft_count};
    const struct map_entry *known = map_get(&scrapes->draft_places, place.key);
    if (known)
        return &scrapes->drafts[known->number];
    struct draft *drafts =
        grown(scrapes->drafts, &scrapes->draft_room, scrapes->draft_count, sizeof *drafts);
    if (!drafts)
        return NULL;
    scrapes->drafts = drafts;
    if (!map_put(&scrapes->draft_places, place))
        return NULL;
    struct draft *draft = &drafts[scrapes->draft_count++];
    *draft = (struct draft){.subject = subject->id};
    for (int i = 0; i < FIELD_COUNT; i++)
        draft->values[i] = NAN;
    return draft;
}

/* A device's series is repeated for each pod or job on it, with the whole card's value. */
static bool keep_series(struct scrapes *scrapes, const struct series *series)
{
    struct subjects *subjects = &scrapes->source->log->subjects;
    struct error cause;
    struct subject *subject = subjects_gpu(subjects, &series->gpu, &cause);
    if (subject && series->kind == SUBJECT_TENANT)
        subject = subjects_user(subjects, SUBJECT_TENANT, subject->id, series->tenant, &cause);
    if (!subject)
        return source_fail(scrapes->source, "%s", cause.text);
    struct draft *draft = draft_for(scrapes, subject);
    if (!draft)
        return fail(scrapes->source->error, "out of memory");
    size_t family = draft->families[series->field];
    double *value = &draft->values[series->field];
    if (family && family != scrapes->family && *value != series->value && !isnan(*value))
        return source_fail(scrapes->source,
                           "this series already has another value under the time in line %zu; each "
                           "page needs a line such as 2024-05-01_12:00:00: before it",
                           scrapes->heading.line);
    draft->families[series->field] = scrapes->family;
    *value = fmax(*value, series->value);
    return true;
}

/* When a transfer breaks off, the next time follows the cut line directly. It is as long as the
 * last one. */
static bool find_joined_heading(const struct scrapes *scrapes, const char *text,
                                struct heading *heading)
{
    size_t length = strlen(text);
    size_t wanted = strlen(scrapes->heading.text) + (length && text[length - 1] == ':');
    char tail[sizeof heading->text + 1];
    if (!scrapes->heading.line || length <= wanted || strchr(" }", text[length - wanted]))
        return false;
    memcpy(tail, text + length - wanted, wanted + 1);
    return (text[length - 1] == ':' || strchr(tail, ':')) &&
           scrapes_take_heading(tail, scrapes->source->line.number, heading);
}

static bool read_series(struct scrapes *scrapes, char *text)
{
    struct source *source = scrapes->source;
    bool cut = !source->line.ended || strstr(text, "curl: (");
    struct series series;
    enum series_result result = series_parse(text, &series);
    if (result == SERIES_UNUSED)
        return true;
    source_use_line(source);
    if (scrapes->cut_line)
        return lines_fail(source->lines, scrapes->cut_line, source->error,
                          "this series is cut short, but its page goes on");
    if (cut) {
        logbook_note(source->log, source->line.number, CUT_LINE_NOTE);
        return true;
    }
    if (!scrapes->heading.line) {
        if (!scrapes->first_undated_line)
            scrapes->first_undated_line = source->line.number;
        return true;
    }
    if (result == SERIES_CUT) {
        scrapes->cut_line = source->line.number;
        return true;
    }
    if (result == SERIES_BAD_LABELS)
        return source_fail(source, "this series' labels are broken, or name no GPU or tenant");
    if (result == SERIES_BAD_VALUE)
        return source_fail(source, "this series does not end in a number that it could have");
    return keep_series(scrapes, &series);
}

/* As 2024-13-01_12:00:00: does, and no line of curl's progress meter. */
static bool looks_like_time(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits && text[digits] && strchr("-/.", text[digits]) && strchr(text, ':') &&
           !strstr(text, "  ");
}

static bool read_line(struct scrapes *scrapes)
{
    struct source *source = scrapes->source;
    char *text = source_text(source);
    text += strspn(text, " \t");
    struct heading heading;
    char *rest = scrapes_take_heading(text, source->line.number, &heading);
    if (!source->line.ended && (rest || looks_like_time(text))) { /* 12:3 may be part of 12:34 */
        logbook_note(source->log, source->line.number, CUT_LINE_NOTE);
        return true;
    }
    if (rest) {
        if (!start_scrape(scrapes, &heading))
            return false;
        text = rest;
    } else if (find_joined_heading(scrapes, text, &heading)) {
        logbook_note(source->log, source->line.number, CUT_LINE_NOTE);
        return start_scrape(scrapes, &heading);
    } else if (looks_like_time(text)) {
        return source_fail(source, "'%s' is not a date and time",
                           label_of(text, LABEL_SOURCE_BYTES).text);
    }
    scrapes->family += text[0] == '#';
    return read_series(scrapes, text);
}

static bool finish_log(struct scrapes *scrapes)
{
    struct source *source = scrapes->source;
    if (!scrapes->heading.line && scrapes->first_undated_line)
        return lines_fail(source->lines, scrapes->first_undated_line, source->error,
                          "no line gives the time of this page; each needs a line such as "
                          "2024-05-01_12:00:00: before it");
    if (!finish_scrape(scrapes))
        return false;
    if (scrapes->first_undated_line)
        logbook_note(source->log, scrapes->first_undated_line,
                     "no time stands before this page, so it is left out");
    if (scrapes->failed_count)
        logbook_note(source->log, scrapes->first_failed_line,
                     "this scrape has no GPU metrics, and is a gap (%zu of %zu are)",
                     scrapes->failed_count, scrapes->count);
    return true;
}

bool scrapes_read(struct source *source, const struct heading *first)
{
    struct scrapes scrapes = {.source = source, .family = 1};
    source->log->of_scrapes = true;
    enum lines_step step = start_scrape(&scrapes, first) ? LINES_READ : LINES_FAILED;
    while (step == LINES_READ)
        step = read_line(&scrapes) ? source_next(source) : LINES_FAILED;
    bool read = step == LINES_END && finish_log(&scrapes);
    free(scrapes.drafts);
    map_clear(&scrapes.draft_places);
    return read;
}

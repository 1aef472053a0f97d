#include "report/plot/read/cells.h"

#include "base/units.h"
#include "report/label.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const struct figure_column {
    enum log_column column;
    enum number_range range;
    bool is_counter;
    int slot;
} figure_columns[] = {
    {COLUMN_GPU_PERCENT, RANGE_SMALL, false, GAUGE_SHARE},
    {COLUMN_COMPUTE_LIMIT, RANGE_SMALL, false, GAUGE_CAP},
    {COLUMN_GUARANTEE, RANGE_SMALL, false, GAUGE_GUARANTEE},
    {COLUMN_MEMORY_USED, RANGE_WHOLE, false, GAUGE_MEMORY},
    {COLUMN_MEMORY_LIMIT, RANGE_WHOLE, false, GAUGE_MEMORY_LIMIT},
    {COLUMN_MEMORY_TOTAL, RANGE_WHOLE, false, GAUGE_MEMORY_LIMIT},
    {COLUMN_MEMORY_PEAK, RANGE_WHOLE, false, GAUGE_MEMORY_PEAK},
    {COLUMN_SM_ACTIVE, RANGE_SMALL, false, GAUGE_SM},
    {COLUMN_SM_OCCUPANCY, RANGE_SMALL, false, GAUGE_OCCUPANCY},
    {COLUMN_TENSOR_ACTIVE, RANGE_SMALL, false, GAUGE_TENSOR},
    {COLUMN_DRAM_ACTIVE, RANGE_SMALL, false, GAUGE_DRAM},
    {COLUMN_PCIE_TX, RANGE_WHOLE, false, GAUGE_PCIE_TX},
    {COLUMN_PCIE_RX, RANGE_WHOLE, false, GAUGE_PCIE_RX},
    {COLUMN_TEMPERATURE, RANGE_SMALL, false, GAUGE_TEMPERATURE},
    {COLUMN_POWER, RANGE_ANY, false, GAUGE_POWER},
    {COLUMN_GPU_SECONDS, RANGE_ANY, true, COUNTER_GPU_SECONDS},
    {COLUMN_THROTTLED_SECONDS, RANGE_ANY, true, COUNTER_THROTTLED_SECONDS},
    {COLUMN_REFUSED, RANGE_WHOLE, true, COUNTER_REFUSED},
    {COLUMN_ENERGY, RANGE_WHOLE, true, COUNTER_JOULES},
};

static bool spells(const char *typed, const char *name)
{
    for (; *name; typed++, name++) {
        if (tolower((unsigned char)*typed) != *name &&
            !(*name == '_' && (*typed == ' ' || *typed == '-')))
            return false;
    }
    return !typed[strspn(typed, " ")];
}

enum log_column cells_column_named(const char *name)
{
    enum log_column column = 0;
    name += strspn(name, " ");
    while (column < COLUMN_COUNT && !spells(name, log_column_name(column)))
        column++;
    return column;
}

bool cells_column_is_used(enum log_column column)
{
    for (size_t i = 0; i < COUNT_OF(figure_columns); i++) {
        if (figure_columns[i].column == column)
            return true;
    }
    return column <= COLUMN_LIMITS || column == COLUMN_MIG_INDEX;
}

void cells_clear(struct cells *cells)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        cells->of[i] = "";
}

static bool refuse(const struct cells *cells, enum log_column column, const char *cause)
{
    return source_fail(cells->source, "%s is '%s', %s", log_column_name(column),
                       label_of(cells->of[column], LABEL_SOURCE_BYTES).text, cause);
}

static bool read_number(struct cells *cells, enum log_column column, enum number_range range,
                        double *value)
{
    enum number_result result = number_parse(cells->of[column], range, &cells->style, value);
    if (result == NUMBER_AMBIGUOUS)
        return refuse(cells, column,
                      "and the file leaves open which mark is decimal; save it with one decimal "
                      "mark and no thousands separators");
    if (result == NUMBER_WRONG)
        return refuse(cells, column, "which is not a number");
    if (*value < 0 && column != COLUMN_TEMPERATURE)
        return refuse(cells, column, "which is negative");
    double largest = range == RANGE_SMALL ? 1e6 : LARGEST_FIGURE / (range == RANGE_ANY ? 1e5 : 1);
    return !(fabs(*value) > largest) || refuse(cells, column, "which is too large");
}

static bool read_time(struct cells *cells, struct reading *reading)
{
    const char *text = cells->of[COLUMN_TIME];
    struct source *source = cells->source;
    if (!text[0] || strcmp(text, cells->time_text) != 0) {
        if (strlen(text) >= sizeof cells->time_text || !stamp_parse(text, &cells->stamp))
            return refuse(cells, COLUMN_TIME,
                          "which is not a date and time such as 2026-01-02T03:04:05Z");
        (void)snprintf(cells->time_text, sizeof cells->time_text, "%s", text);
        if (!calendar_see(&source->log->calendar, &cells->stamp, text, source->line.number,
                          source->error))
            return false;
    }
    reading->time_ms = cells->stamp.time_ms;
    reading->day_first_days = cells->stamp.day_first_days;
    double seconds;
    if (!read_number(cells, COLUMN_ELAPSED, RANGE_ANY, &seconds))
        return false;
    reading->elapsed_ms = seconds * SECOND_MS;
    return true;
}

static bool read_figures(struct cells *cells, struct reading *reading)
{
    for (size_t i = 0; i < COUNT_OF(figure_columns); i++) {
        const struct figure_column *figure = &figure_columns[i];
        double value;
        if (!cells->of[figure->column][0])
            continue;
        if (!read_number(cells, figure->column, figure->range, &value))
            return false;
        if (figure->is_counter)
            reading->counters[figure->slot] = value;
        else if (!isnan(value))
            reading->gauges[figure->slot] = (float)value;
    }
    return true;
}

struct whole_text {
    char text[24];
};

/* pandas writes 7 as 7.0 in a column that has empty cells. */
static bool read_whole(struct cells *cells, enum log_column column, struct whole_text *whole)
{
    const char *text = cells->of[column];
    size_t digits = strspn(text, "0123456789");
    *whole = (struct whole_text){""};
    double value;
    if (!text[digits] && digits < sizeof whole->text)
        memcpy(whole->text, text, digits);
    else if (!read_number(cells, column, RANGE_WHOLE, &value))
        return false;
    else if (!isnan(value))
        (void)snprintf(whole->text, sizeof whole->text, "%.0f", value);
    return true;
}

/* A row with no PID shows how the file spells an empty cell, which may also be someone's name. */
static void forget_placeholders(struct cells *cells)
{
    static const enum log_column columns[] = {COLUMN_GPU_UUID, COLUMN_PARENT};
    const char *placeholder = cells->of[COLUMN_PID];
    for (size_t i = 0; placeholder[0] && i < COUNT_OF(columns); i++) {
        if (strcmp(cells->of[columns[i]], placeholder) == 0)
            cells->of[columns[i]] = "";
    }
}

static bool read_subject(struct cells *cells, enum subject_kind kind, struct reading *reading)
{
    struct whole_text index;
    struct whole_text instance;
    struct whole_text pid = {""};
    if (!read_whole(cells, COLUMN_GPU_INDEX, &index) ||
        !read_whole(cells, COLUMN_MIG_INDEX, &instance) ||
        (kind == SUBJECT_PROCESS && !read_whole(cells, COLUMN_PID, &pid)))
        return false;
    if (kind != SUBJECT_PROCESS)
        forget_placeholders(cells);
    const char *const *of = cells->of;
    if (kind == SUBJECT_TENANT && !of[COLUMN_NAME][0])
        return source_fail(cells->source, "this tenant has no name");
    struct subjects *subjects = &cells->source->log->subjects;
    char label[2 * sizeof index.text];
    bool is_instance = index.text[0] && instance.text[0];
    (void)snprintf(label, sizeof label, "%s:%s", index.text, instance.text);
    struct gpu_names names = {of[COLUMN_GPU_UUID], is_instance ? label : index.text, "",
                              kind == SUBJECT_GPU ? of[COLUMN_NAME] : "", ""};
    const char *key[KEY_TEXTS] = {of[COLUMN_NAME], of[COLUMN_USER],
                                  kind == SUBJECT_TENANT ? of[COLUMN_PARENT] : pid.text};
    struct error cause;
    struct subject *subject = subjects_gpu(subjects, &names, &cause);
    if (subject && kind != SUBJECT_GPU)
        subject = subjects_user(subjects, kind, subject->id, key, &cause);
    if (!subject)
        return source_fail(cells->source, "%s", cause.text);
    reading->subject = subject->id;
    return true;
}

bool cells_add_row(struct cells *cells)
{
    static const char *const kinds[] = {[SUBJECT_GPU] = LOG_KIND_GPU,
                                        [SUBJECT_TENANT] = LOG_KIND_TENANT,
                                        [SUBJECT_PROCESS] = LOG_KIND_PROCESS};
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && strcasecmp(cells->of[COLUMN_KIND], kinds[kind]) != 0)
        kind++;
    if (kind == COUNT_OF(kinds))
        return refuse(cells, COLUMN_KIND, "but must be gpu, tenant or process");
    source_use_line(cells->source);
    struct reading reading = reading_unknown();
    reading.line = (uint32_t)cells->source->line.number;
    reading.ended = spells(cells->of[COLUMN_STATE], LOG_STATE_ENDED);
    reading.never_attached = spells(cells->of[COLUMN_LIMITS], "never_attached");
    if (!read_figures(cells, &reading) || !read_time(cells, &reading) ||
        !read_subject(cells, kind, &reading))
        return false;
    calendar_see_elapsed(&cells->source->log->calendar, &reading, kind == SUBJECT_GPU);
    return logbook_add(cells->source->log, &reading, cells->source->error);
}

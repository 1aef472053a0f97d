#include "cli/exporter/notice.h"

#include "base/clock.h"
#include "report/json.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LINE_COST_NS (60 * SECOND_NS)
#define MOST_SPENT_NS (10 * LINE_COST_NS)

static bool as_json;

void notice_use_json(void)
{
    as_json = true;
}

/* With the keys of Go's structured logs, which dcgm-exporter writes. */
static void write_json(enum log_level level, char *text)
{
    static const char *const levels[] = {
        [LOG_ERROR] = "ERROR", [LOG_WARN] = "WARN", [LOG_INFO] = "INFO", [LOG_DEBUG] = "DEBUG"};
    char stamp[32];
    struct tm parts;
    time_t now = time(NULL);
    (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    json_t *message = json_string(text);
    for (char *at = text; !message && *at; at++)
        *at = (char)(*at & 0x80 ? '?' : *at);
    json_t *record = json_pack("{s:s, s:s, s:o}", "time", stamp, "level", levels[level], "msg",
                               message ? message : json_string(text));
    char *line = text_of_json(record, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER);
    if (line)
        (void)fprintf(stderr, "%s\n", line);
    free(line);
    json_decref(record);
}

void notice(enum log_level level, const char *format, ...)
{
    if (!log_shows(level == LOG_INFO ? LOG_WARN : level))
        return;
    char text[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (as_json)
        write_json(level, text);
    else
        log_line(LOG_ERROR, "%s%s", level == LOG_WARN ? "warning: " : "", text);
}

void notice_warning(const char *text)
{
    notice(LOG_WARN, "%s", text);
}

void trouble_note(struct trouble *trouble, const struct error *cause)
{
    int64_t now_ns = clock_now_ns();
    if (trouble->told == (cause != NULL) || trouble->spent_until_ns - now_ns > MOST_SPENT_NS)
        return;
    trouble->told = cause != NULL;
    trouble->spent_until_ns = max_i64(trouble->spent_until_ns, now_ns) + LINE_COST_NS;
    if (cause)
        notice(LOG_WARN, "%s: %s", trouble->effect, cause->text);
    else
        notice(LOG_INFO, "%s", trouble->recovery);
}

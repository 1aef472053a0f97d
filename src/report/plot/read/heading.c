/* Tells the lines of a scrape log apart. */
#include "base/units.h"
#include "report/plot/read/formats.h"

#include <string.h>
#include <strings.h>

enum {
    LONGEST_HEADING_BYTES = 256 /* with the ornaments after it */
};

bool scrapes_is_page(const char *text)
{
    static const char *const starts[] = {"# HELP ", "# TYPE ", "DCGM_FI_", "DCGM_EXP_",
                                         "tranche_tenant_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strncasecmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

/* After `echo -n`, the page or curl's complaint shares the line. */
static char *end_of_time(char *text)
{
    char *end = text;
    for (; *end && end < text + LONGEST_HEADING_BYTES; end++) {
        if (scrapes_is_page(end) || strncmp(end, "curl:", 5) == 0 || *end == '%')
            break;
    }
    return end;
}

char *scrapes_take_heading(char *text, size_t line, struct heading *heading)
{
    static const char ornaments[] = " \t:,;=-*#[]\"";
    if (scrapes_is_page(text))
        return NULL;
    text += strspn(text, ornaments);
    char *rest = end_of_time(text);
    size_t length = (size_t)(rest - text);
    while (length && strchr(ornaments, text[length - 1]))
        length--;
    struct heading found = {.line = line};
    if (length >= sizeof found.text || length < strlen("1714564800"))
        return NULL;
    memcpy(found.text, text, length);
    if (!stamp_parse(found.text, &found.stamp) || found.stamp.step_ms > MINUTE_MS)
        return NULL;
    *heading = found;
    return rest;
}

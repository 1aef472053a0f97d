#include "tenant/diagnosis/finding.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/symbol.h"
#include "ledger/calls.h"
#include "tenant/session.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_LINES = 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* also guards our writes to the records */
static uint64_t told[MOST_LINES + 1];
static int told_count;

void finding_begin(struct finding *finding, CUresult result, const char *opening)
{
    *finding = (struct finding){.result = result};
    finding_say(finding, "%s", opening);
}

void finding_name(struct finding *finding, const char *name)
{
    if (!name)
        return;
    size_t bytes = strnlen(name, sizeof finding->text.kernel - 1);
    memcpy(finding->text.kernel, name, bytes);
    finding->text.kernel[bytes] = '\0';
}

void finding_say(struct finding *finding, const char *format, ...)
{
    char *end = finding->text.reason + finding->length;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(end, sizeof finding->text.reason - finding->length, format, args);
    va_end(args);
    finding->length += strlen(end);
}

/* Which line this would be, from 1; or 0 if it is not to be printed. */
static int take_line(uint64_t key)
{
    for (int i = 0; i < told_count; i++) {
        if (told[i] == key)
            return 0;
    }
    if (told_count > MOST_LINES)
        return 0;
    told[told_count] = key;
    return ++told_count;
}

/* These lines have a cap of their own, so they neither use up the warnings nor stop with them. */
static void print(const struct failure_text *text, int line)
{
    if (line > MOST_LINES) {
        log_line(LOG_ERROR, "more launches failed, and are no longer reported here; 'tranche "
                            "status' and 'tranche run --report' show the count and the last one");
        return;
    }
    /* Never freed: a library that was opened with RTLD_DEEPBIND may have another malloc than ours.
     */
    __attribute__((unused)) static const char *volatile kept[MOST_LINES];
    const char *demangled = finding_demangle(text->kernel);
    kept[line - 1] = demangled;
    log_line(LOG_ERROR, "%s %s", symbol_show(text->kernel, demangled).text, text->reason);
}

/* A kernel goes by its name, since an autotuner loads each of its variants under a new handle. */
void finding_announce(struct finding *finding, const char *unnamed)
{
    struct failure_text *text = &finding->text;
    if (!text->kernel[0])
        finding_name(finding, unnamed);
    uint64_t why = finding->cause ? ~(uint64_t)finding->cause : (uint64_t)finding->result;
    uint64_t key = hash_text(hash_u64(why), text->kernel, sizeof text->kernel);

    pthread_mutex_lock(&lock);
    for (int level = 0; level < session.levels; level++)
        ledger_note_failed_launch(&session.presences[level].ledger, text);
    int line = take_line(key);
    pthread_mutex_unlock(&lock);
    if (line && (!finding->is_told || line > MOST_LINES) && log_shows(LOG_WARN))
        print(text, line);
}

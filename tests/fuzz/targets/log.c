/* A log in CSV, JSON lines or scrapes, all the way to the page that `plot` writes. */
#include "fuzz.h"
#include "report/plot/page/data.h"

static void expect_in_order(const struct chronicle *chronicle, const struct card *card)
{
    int64_t last_ms = INT64_MIN;
    for (size_t i = 0; i < card->period_count; i++) {
        const struct period *period = &card->periods[i];
        EXPECT(period->start_ms >= last_ms && period->end_ms >= period->start_ms);
        EXPECT(period->end_ms >= chronicle->first_ms && period->end_ms <= chronicle->last_ms);
        last_ms = period->end_ms;
    }
    for (size_t i = 0; i < card->member_count; i++) {
        for (int counter = 0; counter < COUNTER_COUNT; counter++)
            EXPECT(!(card->members[i]->tally.counted[counter] < 0));
    }
}

/* The page's data, or NULL after a refusal. */
static json_t *plot(const void *data, size_t bytes)
{
    const char *path = fuzz_file(data, bytes)->path;
    struct logbook log;
    struct chronicle chronicle = {0};
    struct error error = {""};
    json_t *page = NULL;
    bool accepted = logbook_read(&log, path, 0, &error) && chronicle_of(&chronicle, &log, &error);
    fuzz_expect_printable(error.text);
    if (fuzz_verdict(accepted, &error, path)) {
        page = page_data(&chronicle);
        EXPECT(page && chronicle.card_count > 0);
        for (size_t i = 0; i < chronicle.card_count; i++)
            expect_in_order(&chronicle, &chronicle.cards[i]);
    }
    chronicle_free(&chronicle);
    logbook_free(&log);
    return page;
}

/* A spreadsheet's "Unicode text", in UTF-16 with CRLF, must give the same page. */
static void expect_same_when_saved(const uint8_t *data, size_t bytes, const json_t *page)
{
    for (size_t i = 0; i < bytes; i++) {
        if (!data[i] || data[i] == '\r' || data[i] >= 0x80)
            return;
    }
    uint16_t *saved = calloc(1 + (2 * bytes), sizeof *saved);
    size_t count = 0;
    EXPECT(saved);
    saved[count++] = 0xfeff;
    for (size_t i = 0; i < bytes; i++) {
        if (data[i] == '\n')
            saved[count++] = '\r';
        saved[count++] = data[i];
    }
    json_t *again = plot(saved, count * sizeof *saved);
    EXPECT(json_equal(page, again));
    json_decref(again);
    free(saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    json_t *page = plot(data, bytes);
    if (page)
        expect_same_when_saved(data, bytes, page);
    json_decref(page);
    return 0;
}

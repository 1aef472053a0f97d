#include "ledger/calls.h"

#include "base/hash.h"
#include "ledger/file.h"
#include "ledger/record.h"

void ledger_count_saved_calls(const struct ledger *ledger, int change)
{
    atomic_fetch_add_explicit(&ledger->record->header.saved_calls, (uint64_t)change,
                              memory_order_relaxed);
}

static uint64_t checksum_of(uint64_t number, const struct failure_text *text)
{
    uint64_t sum = hash_text(number, text->kernel, sizeof text->kernel);
    return hash_text(sum, text->reason, sizeof text->reason);
}

void ledger_note_failed_launch(const struct ledger *ledger, const struct failure_text *text)
{
    uint64_t number = atomic_fetch_add(&ledger->record->header.failed_launches, 1) + 1;
    if (!ledger->annex)
        return;
    struct record_failure *failure = &ledger->annex->failures[number % RECORD_FAILURES];
    failure->number = number;
    failure->checksum = checksum_of(number, text);
    failure->text = *text;
}

void ledger_read_failure(int fd, struct failure_text *text)
{
    uint64_t latest = 0;
    text->kernel[0] = text->reason[0] = '\0';
    for (size_t i = 0; i < RECORD_FAILURES; i++) {
        struct record_failure failure;
        size_t offset =
            sizeof(struct record) + offsetof(struct record_annex, failures) + (i * sizeof failure);
        if (!file_read(fd, &failure, sizeof failure, offset) || failure.number <= latest ||
            failure.checksum != checksum_of(failure.number, &failure.text))
            continue;
        latest = failure.number;
        *text = failure.text;
    }
    text->kernel[sizeof text->kernel - 1] = text->reason[sizeof text->reason - 1] = '\0';
}

#include "report/failures.h"

#include "report/demangle.h"

#include <inttypes.h>

struct explanation failures_explain_last(const struct tenant_row *row)
{
    struct explanation out = {""};
    const struct failure_text *last = &row->last_failure;
    if (!last->reason[0])
        return out;
    int length = snprintf(out.text, sizeof out.text, "%s ", demangle_to_show(last->kernel).text);
    label_escape(out.text + length, last->reason, sizeof last->reason - 1);
    return out;
}

struct label failures_count(const struct tenant_row *row)
{
    struct label out;
    uint64_t count = row->failed_launches.value;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 " launch%s failed", count,
                   count == 1 ? "" : "es");
    return out;
}

void failures_print(const struct snapshot *snapshot, FILE *out)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        if (!row->is_first || !row->failed_launches.value)
            continue;
        struct explanation last = failures_explain_last(row);
        (void)fprintf(out, "\n%s in tenant %s of %s.%s%s\n", failures_count(row).text,
                      row->name.text, label_of_user(row->uid).text,
                      last.text[0] ? " The last:\n  " : "", last.text);
    }
}

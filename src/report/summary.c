#include "report/render.h"

#include "base/log.h"
#include "report/cells.h"
#include "report/failures.h"
#include "report/partitions.h"

#include <inttypes.h>

static void summarise_kinds(const struct tenant_row *row)
{
    const struct figure *peaks = row->kind_peak_bytes;
    log_line(
        LOG_ERROR,
        "%s on GPU %s: peaks by kind: context and code %s, allocations %s, pools %s, graphs %s",
        row->name.text, cell_gpu(row).text, cell_bytes(peaks[MEMORY_CONTEXTS]).text,
        cell_bytes(peaks[MEMORY_ALLOCATIONS]).text, cell_bytes(peaks[MEMORY_POOLS]).text,
        cell_bytes(peaks[MEMORY_GRAPHS]).text);
}

static struct short_text space_of(const struct tenant_row *row)
{
    struct short_text out = {""};
    const char *concurrent = row->concurrent ? ", concurrent" : "";
    if (row->sms.known)
        (void)snprintf(out.text, sizeof out.text, ", on %u of %u SMs%s", (unsigned)row->sms.value,
                       row->partition.split.card_sms, concurrent);
    else
        (void)snprintf(out.text, sizeof out.text, "%s%s", concurrent,
                       tenant_uses_thread_percentage(row) ? " under a thread percentage" : "");
    return out;
}

static void summarise_use(const struct tenant_row *row, int64_t elapsed_ns)
{
    char share[64] = "";
    char waited[96] = "";
    char refused[64] = "";
    struct short_text limit = cell_quota(row);
    if (elapsed_ns > 0)
        (void)snprintf(share, sizeof share, " (%.1f%% of %.3f s)",
                       100 * (double)row->gpu_ns.value / (double)elapsed_ns,
                       (double)elapsed_ns / SECOND_NS);
    if (row->waited_ns.value)
        (void)snprintf(waited, sizeof waited, ", waited for turns %s",
                       cell_seconds(row->waited_ns).text);
    if (row->refused_allocations.value)
        (void)snprintf(refused, sizeof refused, ", allocations refused %" PRIu64,
                       row->refused_allocations.value);
    log_line(LOG_ERROR, "%s on GPU %s: GPU time %s%s, throttled %s%s, peak memory %s%s%s%s%s",
             row->name.text, cell_gpu(row).text, cell_seconds(row->gpu_ns).text, share,
             cell_seconds(row->throttled_ns).text, waited, cell_bytes(row->peak_bytes).text,
             limit.text[0] ? " of " : "", limit.text, refused, space_of(row).text);
}

static void summarise_calls(const struct tenant_row *row)
{
    uint64_t saved = row->saved_calls.value;
    if (saved)
        log_line(LOG_ERROR, "%s: %" PRIu64 " attribute call%s saved", row->name.text, saved,
                 saved == 1 ? "" : "s");
    if (!row->failed_launches.value)
        return;
    struct explanation last = failures_explain_last(row);
    log_line(LOG_ERROR, "%s: %s%s%s", row->name.text, failures_count(row).text,
             last.text[0] ? "; the last: " : "", last.text);
}

/* The summary was asked for, so it goes out at the level that is always shown. */
void render_summary(const struct snapshot *snapshot, int64_t elapsed_ns)
{
    if (snapshot->tenant_count)
        summarise_calls(snapshot->tenants);
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        if (!row->attached) {
            log_line(LOG_ERROR,
                     "%s: never attached: no process reached CUDA through Tranche, so no GPU time, "
                     "time throttled or peak memory was measured",
                     row->name.text);
            return;
        }
        if (!row->gpu_ns.known) {
            log_line(LOG_ERROR, "%s: started CUDA and used no GPU", row->name.text);
            continue;
        }
        if (row->kind_peak_bytes[MEMORY_CONTEXTS].known)
            summarise_kinds(row);
        summarise_use(row, elapsed_ns);
    }
}

#include "report/render.h"

#include "base/format.h"
#include "base/log.h"
#include "report/table.h"

#include <inttypes.h>

enum {
    MOST_PIDS_SHOWN = 4
};

/* Each of these gives empty text for what is unknown. */

static struct short_text number(struct figure figure)
{
    struct short_text out = {""};
    if (figure.known)
        (void)snprintf(out.text, sizeof out.text, "%" PRIu64, figure.value);
    return out;
}

static struct short_text seconds(struct figure ns)
{
    struct short_text out = {""};
    if (ns.known)
        (void)snprintf(out.text, sizeof out.text, "%.3f s", (double)ns.value / SECOND_NS);
    return out;
}

static struct short_text bytes(struct figure figure)
{
    return figure.known ? format_bytes(figure.value) : (struct short_text){""};
}

static struct short_text percent(struct figure ppm)
{
    return ppm.known ? format_percent((uint32_t)ppm.value) : (struct short_text){""};
}

static struct short_text quota(const struct tenant_row *row)
{
    return row->limit_bytes.known ? bytes(row->limit_bytes) : percent(row->memory_ppm);
}

static struct label gpu_of(const struct tenant_row *row)
{
    return row->gpu_index.known ? label_of(number(row->gpu_index).text, LABEL_SOURCE_BYTES)
                                : row->gpu_uuid;
}

static struct label pids_of(const struct tenant_row *row)
{
    struct label out = {""};
    size_t used = 0;
    for (size_t i = 0; i < row->pid_count && i < MOST_PIDS_SHOWN; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId32,
                                 i ? "," : "", row->pids[i]);
    if (row->pid_count > MOST_PIDS_SHOWN)
        (void)snprintf(out.text + used, sizeof out.text - used, " and %zu more",
                       row->pid_count - MOST_PIDS_SHOWN);
    return out;
}

static const char *state_of(const struct tenant_row *row)
{
    if (!row->attached)
        return "never attached";
    bool limited = row->limit_bytes.known || row->memory_ppm.known || row->compute_ppm.known;
    return limited ? "in force" : "none set";
}

static bool print_gpus(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"GPU", "NAME", "USED", "TOTAL", "UUID"};
    struct table table = {.columns = COUNT_OF(titles)};
    table_add(&table, titles);
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu_row *gpu = &snapshot->gpus[i];
        table_add(&table,
                  (const char * [COUNT_OF(titles)]){number((struct figure){true, gpu->index}).text,
                                                    gpu->name.text, bytes(gpu->used_bytes).text,
                                                    bytes(gpu->total_bytes).text, gpu->uuid.text});
    }
    return table_finish(&table, out);
}

static bool print_tenants(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT",    "USER",   "PARENT",  "GPU",     "MEMORY",
                                         "QUOTA",     "PEAK",   "REFUSED", "COMPUTE", "GPU TIME",
                                         "THROTTLED", "LIMITS", "PIDS"};
    struct table table = {.columns = COUNT_OF(titles)};
    table_add(&table, titles);
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        struct short_text uid = number((struct figure){true, row->uid});
        table_add(&table, (const char * [COUNT_OF(titles)]){
                              row->name.text, row->user.text[0] ? row->user.text : uid.text,
                              row->parent.text, gpu_of(row).text, bytes(row->used_bytes).text,
                              quota(row).text, bytes(row->peak_bytes).text,
                              number(row->refused_allocations).text, percent(row->compute_ppm).text,
                              seconds(row->gpu_ns).text, seconds(row->throttled_ns).text,
                              state_of(row), pids_of(row).text});
    }
    return table_finish(&table, out);
}

bool render_text(const struct snapshot *snapshot, FILE *out, struct error *error)
{
    bool whole = true;
    if (snapshot->gpu_count)
        whole &= print_gpus(snapshot, out);
    else
        (void)fputs("No GPUs.\n", out);
    (void)fputc('\n', out);
    if (snapshot->tenant_count)
        whole &= print_tenants(snapshot, out);
    else
        (void)fputs("No tenants.\n", out);
    return whole || fail(error, "out of memory while drawing a table");
}

static void summarise_use(const struct tenant_row *row, int64_t elapsed_ns)
{
    char share[64] = "";
    char refused[64] = "";
    struct short_text limit = quota(row);
    if (elapsed_ns > 0)
        (void)snprintf(share, sizeof share, " (%.1f%% of %.3f s)",
                       100 * (double)row->gpu_ns.value / (double)elapsed_ns,
                       (double)elapsed_ns / SECOND_NS);
    if (row->refused_allocations.value)
        (void)snprintf(refused, sizeof refused, ", allocations refused %" PRIu64,
                       row->refused_allocations.value);
    log_line(LOG_ERROR, "%s on GPU %s: GPU time %s%s, throttled %s, peak memory %s%s%s%s",
             row->name.text, gpu_of(row).text, seconds(row->gpu_ns).text, share,
             seconds(row->throttled_ns).text, bytes(row->peak_bytes).text,
             limit.text[0] ? " of " : "", limit.text, refused);
}

/* The summary was asked for, so it goes out at the level that is always shown. */
void render_summary(const struct snapshot *snapshot, int64_t elapsed_ns)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        if (!row->attached) {
            log_line(LOG_ERROR,
                     "%s: never attached: no process reached CUDA through Tranche, so no GPU time, "
                     "time throttled or peak memory was measured",
                     row->name.text);
            return;
        }
        if (row->gpu_ns.known)
            summarise_use(row, elapsed_ns);
        else
            log_line(LOG_ERROR, "%s: started CUDA and used no GPU", row->name.text);
    }
}

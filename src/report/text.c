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

/* "2 GiB (1.5 GiB)" */
static struct label pools_of(const struct tenant_row *row)
{
    struct label out = {""};
    (void)snprintf(out.text, sizeof out.text, "%s (%s)", bytes(row->kind_bytes[MEMORY_POOLS]).text,
                   bytes(row->pool_in_use_bytes).text);
    return out;
}

static void print_broken_promises(const struct gpu_row *gpu, FILE *out)
{
    if (gpu->excess_bytes.value)
        (void)fprintf(out, "\nGPU %u is oversubscribed: promises exceed its memory by %s.\n",
                      gpu->index, bytes(gpu->excess_bytes).text);
    if (gpu->taken_bytes.value)
        (void)fprintf(out,
                      "\nGPU %u is short: unmanaged processes or tenants with no quota have taken\n"
                      "%s of the memory that was promised.\n",
                      gpu->index, bytes(gpu->taken_bytes).text);
}

static bool print_gpus(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"GPU",      "NAME", "USED",           "TOTAL",
                                         "PROMISED", "LEFT", "OUTSIDE QUOTAS", "UUID"};
    struct table table = {.columns = COUNT_OF(titles), .key_columns = 1};
    table_add(&table, titles);
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu_row *gpu = &snapshot->gpus[i];
        table_add(&table, (const char * [COUNT_OF(titles)]){
                              number((struct figure){true, gpu->index}).text, gpu->name.text,
                              bytes(gpu->used_bytes).text, bytes(gpu->total_bytes).text,
                              bytes(gpu->promised_bytes).text, bytes(gpu->left_bytes).text,
                              bytes(gpu->outside_bytes).text, gpu->uuid.text});
    }
    bool whole = table_finish(&table, out);
    for (size_t i = 0; i < snapshot->gpu_count; i++)
        print_broken_promises(&snapshot->gpus[i], out);
    return whole;
}

static bool print_tenants(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT",    "GPU",    "USER",    "PARENT",  "MEMORY",
                                         "QUOTA",     "PEAK",   "REFUSED", "COMPUTE", "GPU TIME",
                                         "THROTTLED", "LIMITS", "PIDS"};
    struct table table = {.columns = COUNT_OF(titles), .key_columns = 2};
    table_add(&table, titles);
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        table_add(&table, (const char * [COUNT_OF(titles)]){
                              row->name.text, gpu_of(row).text, label_of_user(row->uid).text,
                              row->parent.text, bytes(row->used_bytes).text, quota(row).text,
                              bytes(row->peak_bytes).text, number(row->refused_allocations).text,
                              percent(row->compute_ppm).text, seconds(row->gpu_ns).text,
                              seconds(row->throttled_ns).text, state_of(row), pids_of(row).text});
    }
    return table_finish(&table, out);
}

/* Only for the tenants whose use is known. */
static bool print_kinds(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT",         "GPU",   "CONTEXT+CODE", "ALLOCATIONS",
                                         "POOLS (IN USE)", "GRAPHS"};
    struct table table = {.columns = COUNT_OF(titles), .key_columns = 2};
    bool begun = false;
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        if (!row->used_bytes.known)
            continue;
        if (!begun) {
            (void)fputc('\n', out);
            table_add(&table, titles);
        }
        begun = true;
        table_add(&table, (const char * [COUNT_OF(titles)]){
                              row->name.text, gpu_of(row).text,
                              bytes(row->kind_bytes[MEMORY_CONTEXTS]).text,
                              bytes(row->kind_bytes[MEMORY_ALLOCATIONS]).text, pools_of(row).text,
                              bytes(row->kind_bytes[MEMORY_GRAPHS]).text});
    }
    return !begun || table_finish(&table, out);
}

static bool print_waiters(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"WAITING", "GPU", "USER", "QUOTA", "WAITED", "PID"};
    struct table table = {.columns = COUNT_OF(titles), .key_columns = 2};
    (void)fputc('\n', out);
    table_add(&table, titles);
    for (size_t i = 0; i < snapshot->waiter_count; i++) {
        const struct waiter_row *row = &snapshot->waiters[i];
        char gpu[32];
        char pid[16];
        (void)snprintf(gpu, sizeof gpu, "%u%s", row->gpu_index, row->any_gpu ? " (auto)" : "");
        (void)snprintf(pid, sizeof pid, "%" PRId32, row->pid);
        table_add(&table, (const char * [COUNT_OF(titles)]){
                              row->name.text, gpu, label_of_user(row->uid).text,
                              bytes(row->limit_bytes).text, seconds(row->waited_ns).text, pid});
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
        whole &= print_tenants(snapshot, out) && print_kinds(snapshot, out);
    else
        (void)fputs("No tenants.\n", out);
    if (snapshot->waiter_count)
        whole &= print_waiters(snapshot, out);
    return whole || fail(error, "out of memory while drawing a table");
}

static void summarise_kinds(const struct tenant_row *row)
{
    const struct figure *peaks = row->kind_peak_bytes;
    log_line(
        LOG_ERROR,
        "%s on GPU %s: peaks by kind: context and code %s, allocations %s, pools %s, graphs %s",
        row->name.text, gpu_of(row).text, bytes(peaks[MEMORY_CONTEXTS]).text,
        bytes(peaks[MEMORY_ALLOCATIONS]).text, bytes(peaks[MEMORY_POOLS]).text,
        bytes(peaks[MEMORY_GRAPHS]).text);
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
        if (!row->gpu_ns.known) {
            log_line(LOG_ERROR, "%s: started CUDA and used no GPU", row->name.text);
            continue;
        }
        if (row->kind_peak_bytes[MEMORY_CONTEXTS].known)
            summarise_kinds(row);
        summarise_use(row, elapsed_ns);
    }
}

#include "report/render.h"

#include "report/cells.h"
#include "report/failures.h"
#include "report/notices.h"
#include "report/partitions.h"
#include "report/states.h"
#include "report/table.h"

#include <inttypes.h>

enum {
    MOST_PIDS_SHOWN = 4
};

/* The arguments are the row's cells, in the order of its titles. */
#define ADD_ROW(table, ...) table_add(table, (const char *[TABLE_MOST_COLUMNS]){__VA_ARGS__})

static struct label pids_of(const struct tenant_row *row)
{
    struct label out = {""};
    size_t used = 0;
    for (size_t i = 0; i < row->pid_count && i < MOST_PIDS_SHOWN; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId32,
                                 i ? "," : "", row->members[i].pid);
    if (row->pid_count > MOST_PIDS_SHOWN)
        (void)snprintf(out.text + used, sizeof out.text - used, " and %zu more",
                       row->pid_count - MOST_PIDS_SHOWN);
    return out;
}

/* "2 GiB (1.5 GiB)" */
static struct label pools_of(const struct tenant_row *row)
{
    struct label out = {""};
    (void)snprintf(out.text, sizeof out.text, "%s (%s)",
                   cell_bytes(row->kind_bytes[MEMORY_POOLS]).text,
                   cell_bytes(row->pool_in_use_bytes).text);
    return out;
}

/* Its first two columns are its keys. */
static struct table table_of(const char *const *titles, size_t count)
{
    struct table table = {.columns = count, .key_columns = 2};
    table_add(&table, titles);
    return table;
}

/* After an empty line, and only if it has more than its titles. */
static bool print_unless_empty(struct table *table, FILE *out)
{
    if (table->count == table->columns && !table->out_of_memory) {
        table_free(table);
        return true;
    }
    (void)fputc('\n', out);
    return table_finish(table, out);
}

static bool print_gpus(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {
        "GPU", "NAME", "USED", "TOTAL", "PROMISED", "LEFT", "OUTSIDE QUOTAS", "GUARANTEED", "UUID"};
    struct table table = {.columns = COUNT_OF(titles), .key_columns = 1};
    table_add(&table, titles);
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu_row *gpu = &snapshot->gpus[i];
        ADD_ROW(&table, cell_index(gpu).text, cell_name(gpu).text, cell_bytes(gpu->used_bytes).text,
                cell_bytes(gpu->total_bytes).text, cell_bytes(gpu->promised_bytes).text,
                cell_bytes(gpu->left_bytes).text, cell_bytes(gpu->outside_bytes).text,
                cell_percent(gpu->guaranteed_ppm).text, gpu->uuid.text);
    }
    bool whole = table_finish(&table, out);
    for (size_t i = 0; i < snapshot->gpu_count; i++)
        notices_print(snapshot, &snapshot->gpus[i], out);
    return whole;
}

static bool has_jobs(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        if (snapshot->tenants[i].job.text[0])
            return true;
    }
    return false;
}

static bool print_tenants(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT",   "GPU",    "USER", "PARENT", "STATE",
                                         "PRIORITY", "LIMITS", "PIDS", "JOB"};
    struct table table = table_of(titles, COUNT_OF(titles) - (has_jobs(snapshot) ? 0 : 1));
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        ADD_ROW(&table, row->name.text, cell_gpu(row).text, label_of_user(row->uid).text,
                row->parent.text, state_name(row->state),
                row->priority ? priority_name(row->priority) : "", tenant_limits_state(row),
                pids_of(row).text, row->job.text);
    }
    return print_unless_empty(&table, out);
}

static bool print_time(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT",   "GPU",       "COMPUTE", "GUARANTEE",
                                         "GPU TIME", "THROTTLED", "WAITED",  "DISPLACED"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        ADD_ROW(&table, row->name.text, cell_gpu(row).text, cell_percent(row->compute_ppm).text,
                cell_percent(row->guarantee_ppm).text, cell_seconds(row->gpu_ns).text,
                cell_seconds(row->throttled_ns).text, cell_seconds(row->waited_ns).text,
                cell_seconds(row->displaced_ns).text);
    }
    return print_unless_empty(&table, out);
}

static bool print_memory(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT", "GPU",     "MEMORY", "QUOTA",
                                         "PEAK",   "REFUSED", "EVICTED"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        ADD_ROW(&table, row->name.text, cell_gpu(row).text, cell_bytes(row->used_bytes).text,
                cell_quota(row).text, cell_bytes(row->peak_bytes).text,
                cell_number(row->refused_allocations).text, cell_bytes(row->evicted_bytes).text);
    }
    return print_unless_empty(&table, out);
}

static struct short_text granted_of(const struct tenant_row *row)
{
    if (row->unconfined_pid)
        return (struct short_text){"ignored"};
    return tenant_uses_thread_percentage(row) ? (struct short_text){"thread percentage"}
                                              : cell_number(row->sms);
}

/* Only for the tenants that share in space. */
static bool print_sms(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT", "GPU",    "SMS",       "ASKED",
                                         "GROUPS", "SHARED", "CONCURRENT"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        if (tenant_limits_sms(row) || row->concurrent)
            ADD_ROW(&table, row->name.text, cell_gpu(row).text, granted_of(row).text,
                    cell_asked_sms(row->asked_sms, row->asked_sms_ppm).text,
                    cell_groups(row->partition.groups).text, cell_groups(row->shared_groups).text,
                    row->concurrent ? "yes" : "no");
    }
    bool whole = print_unless_empty(&table, out);
    partitions_print_notices(snapshot, out);
    return whole;
}

/* Only for the tenants whose use is known. */
static bool print_kinds(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"TENANT",         "GPU",   "CONTEXT+CODE", "ALLOCATIONS",
                                         "POOLS (IN USE)", "GRAPHS"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        if (row->used_bytes.known)
            ADD_ROW(&table, row->name.text, cell_gpu(row).text,
                    cell_bytes(row->kind_bytes[MEMORY_CONTEXTS]).text,
                    cell_bytes(row->kind_bytes[MEMORY_ALLOCATIONS]).text, pools_of(row).text,
                    cell_bytes(row->kind_bytes[MEMORY_GRAPHS]).text);
    }
    return print_unless_empty(&table, out);
}

static bool print_ceilings(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"CEILING OF", "GPU",         "MEMORY", "MAX-MEMORY",
                                         "GPU TIME",   "MAX-COMPUTE", "REFUSED"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (size_t i = 0; i < snapshot->ceiling_count; i++) {
        const struct tenant_row *row = &snapshot->ceilings[i];
        ADD_ROW(&table, label_of_user(row->uid).text, cell_gpu(row).text,
                cell_bytes(row->used_bytes).text, cell_quota(row).text,
                cell_seconds(row->gpu_ns).text, cell_percent(row->compute_ppm).text,
                cell_number(row->refused_allocations).text);
    }
    return print_unless_empty(&table, out);
}

static bool print_waiters(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"WAITING",   "GPU", "USER",   "QUOTA",
                                         "GUARANTEE", "SMS", "WAITED", "PID"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (size_t i = 0; i < snapshot->waiter_count; i++) {
        const struct waiter_row *row = &snapshot->waiters[i];
        char gpu[64];
        char pid[16];
        (void)snprintf(gpu, sizeof gpu, "%s%s", cell_index(&snapshot->gpus[row->gpu_place]).text,
                       row->any_gpu ? " (auto)" : "");
        (void)snprintf(pid, sizeof pid, "%" PRId32, row->pid);
        ADD_ROW(&table, row->name.text, gpu, label_of_user(row->uid).text,
                cell_bytes(row->limit_bytes).text, cell_percent(row->guarantee_ppm).text,
                cell_asked_sms(row->asked_sms, row->asked_sms_ppm).text,
                cell_seconds(row->waited_ns).text, pid);
    }
    return print_unless_empty(&table, out);
}

static bool print_unmanaged(const struct snapshot *snapshot, FILE *out)
{
    static const char *const titles[] = {"UNMANAGED", "GPU", "USER", "MEMORY", "COMMAND"};
    struct table table = table_of(titles, COUNT_OF(titles));
    for (const struct gpu_row *gpu = snapshot->gpus; gpu < snapshot->gpus + snapshot->gpu_count;
         gpu++) {
        for (size_t i = 0; i < gpu->unmanaged_count; i++) {
            const struct process_row *row = &gpu->unmanaged[i];
            ADD_ROW(&table, cell_number(known_if(true, row->pid)).text, cell_index(gpu).text,
                    row->user.text[0] ? row->user.text : cell_number(row->uid).text,
                    cell_bytes(row->used_bytes).text, row->command.text);
        }
    }
    return print_unless_empty(&table, out);
}

static void print_why_unknown(const struct snapshot *snapshot, FILE *out)
{
    const char *gap = "\n";
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu_row *gpu = &snapshot->gpus[i];
        if (!gpu->why_unmanaged_unknown || gpu->mig == MIG_ON)
            continue;
        (void)fprintf(out, "%sUnmanaged processes on GPU %s are unknown: %s.\n", gap,
                      cell_index(gpu).text, gpu->why_unmanaged_unknown);
        gap = "";
    }
}

bool render_text(const struct snapshot *snapshot, FILE *out, struct error *error)
{
    bool whole = true;
    if (snapshot->gpu_count)
        whole = print_gpus(snapshot, out);
    else
        (void)fputs("No GPUs.\n", out);
    if (!snapshot->tenant_count)
        (void)fputs("\nNo tenants.\n", out);
    whole = whole && print_tenants(snapshot, out) && print_time(snapshot, out) &&
            print_sms(snapshot, out) && print_memory(snapshot, out) && print_kinds(snapshot, out) &&
            print_ceilings(snapshot, out) && print_waiters(snapshot, out) &&
            print_unmanaged(snapshot, out);
    failures_print(snapshot, out);
    print_why_unknown(snapshot, out);
    return whole || fail(error, "out of memory while drawing a table");
}

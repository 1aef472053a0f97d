#include "report/tenant_rows.h"

#include "base/clock.h"
#include "report/partitions.h"
#include "report/uuid.h"

#include <stdlib.h>
#include <string.h>

/* A tenant that is short of its guarantee says so about twice a second. */
#define SHORT_LASTS_NS (1500 * MILLISECOND_NS)

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_pids(const void *a, const void *b)
{
    return compare_numbers(((const struct member *)a)->pid, ((const struct member *)b)->pid);
}

static int compare_rows(const void *first, const void *second)
{
    const struct tenant_row *a = first;
    const struct tenant_row *b = second;
    int order = strcmp(a->name.text, b->name.text);
    if (order == 0)
        order = compare_numbers(a->uid, b->uid);
    if (order == 0)
        order = compare_numbers(b->gpu_index.known, a->gpu_index.known);
    if (order == 0)
        order = compare_numbers((int64_t)a->gpu_index.value, (int64_t)b->gpu_index.value);
    if (order == 0)
        order = compare_numbers(a->instance.index, b->instance.index);
    return order ? order : strcmp(a->gpu_uuid.text, b->gpu_uuid.text);
}

/* Processes that use no GPU yet are listed on every row, so that none is hidden. */
static bool list_pids(struct tenant_row *row, const struct tenant_view *view, uint32_t gpu_bit)
{
    row->members = calloc(view->member_count + 1, sizeof *row->members);
    if (!row->members)
        return false;
    for (size_t i = 0; i < view->member_count; i++) {
        if (view->members[i].gpus == 0 || (view->members[i].gpus & gpu_bit))
            row->members[row->pid_count++] = view->members[i];
    }
    qsort(row->members, row->pid_count, sizeof *row->members, compare_pids);
    return true;
}

/* A newer process counts its calls in the record of an older release too. */
static struct figure count_of_calls(const struct tenant_view *view, uint64_t count)
{
    return known_if(view->attached && (view->counts_calls || count), count);
}

static struct tenant_row describe_tenant(const struct tenant_view *view)
{
    return (struct tenant_row){
        .name = label_of(view->spec.name, sizeof view->spec.name),
        .parent = label_of(view->spec.parent, sizeof view->spec.parent),
        .job = label_of(view->spec.job, sizeof view->spec.job),
        .user = label_of_user_name(view->uid),
        .uid = view->uid,
        .attached = view->attached,
        .state = view->spec.run_state,
        .limit_bytes = unless_zero(view->spec.limits.memory_bytes),
        .memory_ppm = unless_zero(view->spec.limits.memory_ppm),
        .compute_ppm = unless_zero(view->spec.limits.compute_ppm),
        .guarantee_ppm = unless_zero(view->spec.limits.guarantee_ppm),
        .priority = view->spec.limits.priority,
        .concurrent = view->spec.concurrent,
        .asked_sms = unless_zero(view->spec.limits.sms_count),
        .asked_sms_ppm = unless_zero(view->spec.limits.sms_ppm),
        .inherits_sms = (view->spec.inherited & INHERITED_SMS) != 0,
        .unconfined_pid = limits_have_sms(&view->spec.limits) ? view->unconfined_pid : 0,
        .saved_calls = count_of_calls(view, view->saved_calls),
        .failed_launches = count_of_calls(view, view->failed_launches),
        .last_failure = view->last_failure,
    };
}

/* A release from before tenants could be changed takes no turns either. */
static void describe_turns(struct tenant_row *row, const struct tenant_view *view,
                           const struct usage *usage)
{
    bool takes_turns = view->attached && view->spec.controllable;
    int64_t now_ns = clock_now_ns();
    row->waited_ns = known_if(takes_turns, usage->waited_ns);
    row->displaced_ns = known_if(takes_turns, usage->displaced_ns);
    row->is_short = known_if(takes_turns && row->guarantee_ppm.known,
                             usage->short_ns > 0 && usage->short_ns <= now_ns &&
                                 now_ns - usage->short_ns <= SHORT_LASTS_NS);
}

/* An older release does not record that a GPU is a MIG instance, so NVML's word comes first. */
static void describe_gpu(struct tenant_row *row, const struct snapshot *snapshot,
                         const struct usage *usage)
{
    bool is_instance = usage->is_instance;
    for (const struct gpu_row *gpu = snapshot->gpus; gpu < snapshot->gpus + snapshot->gpu_count;
         gpu++) {
        struct gpu_uuid listed;
        if (!uuid_parse(gpu->uuid.text, &listed) || !gpu_uuid_equal(&listed, &usage->uuid))
            continue;
        row->gpu_index = known_if(true, gpu->index);
        row->instance = gpu->instance;
        is_instance = gpu->instance.exists;
    }
    row->gpu_uuid = label_of(uuid_format_as(&usage->uuid, is_instance).text, LABEL_SOURCE_BYTES);
}

/* A tenant that never attached may be using the GPU behind our back, so its use is unknown. */
static void describe_use(struct tenant_row *row, const struct snapshot *snapshot,
                         const struct tenant_view *view, const struct usage *usage)
{
    describe_gpu(row, snapshot, usage);
    row->limit_bytes = unless_zero(limits_quota_bytes(&usage->limits, usage->card_bytes));
    row->memory_ppm = unless_zero(usage->limits.memory_ppm);
    row->compute_ppm = unless_zero(usage->limits.compute_ppm);
    row->used_bytes = known_if(view->attached, usage->memory_bytes);
    row->evicted_bytes = known_if(view->attached, 0);
    /* An older library keeps only the peak of the total. */
    bool keeps_kind_peaks = false;
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        keeps_kind_peaks |= usage->kind_peak_bytes[kind] > 0;
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        row->kind_bytes[kind] = known_if(view->attached, usage->kind_bytes[kind]);
        row->kind_peak_bytes[kind] = known_if(keeps_kind_peaks, usage->kind_peak_bytes[kind]);
    }
    row->pool_in_use_bytes = known_if(view->attached, usage->pool_in_use_bytes);
    row->peak_bytes = known_if(view->attached, usage->peak_bytes);
    row->refused_allocations = known_if(view->attached, usage->refused_allocations);
    row->gpu_ns = known_if(view->attached, usage->gpu_ns);
    row->throttled_ns = known_if(view->attached, usage->throttled_ns);
    row->partition = usage->partition;
    row->claiming = usage->claiming;
    row->sms = unless_zero(row->unconfined_pid ? 0 : partition_sms(&usage->partition));
    describe_turns(row, view, usage);
}

size_t tenant_rows_add(struct tenant_row **rows, size_t *count, const struct snapshot *snapshot,
                       const struct tenant_view *view)
{
    size_t added = view->gpu_count ? view->gpu_count : 1;
    struct tenant_row *grown = realloc(*rows, (*count + added) * sizeof *grown);
    if (!grown)
        return 0;
    *rows = grown;

    struct tenant_row common = describe_tenant(view);
    for (size_t i = 0; i < added; i++) {
        struct tenant_row *row = &grown[(*count)++];
        *row = common;
        row->is_first = i == 0;
        if (view->gpu_count)
            describe_use(row, snapshot, view, &view->gpus[i]);
        if (!list_pids(row, view, UINT32_C(1) << i))
            return 0;
    }
    return added;
}

void tenant_rows_sort(struct tenant_row *rows, size_t count)
{
    if (rows)
        qsort(rows, count, sizeof *rows, compare_rows);
}

void tenant_rows_free(struct tenant_row **rows, size_t *count)
{
    for (size_t i = 0; i < *count; i++)
        free((*rows)[i].members);
    free(*rows);
    *rows = NULL;
    *count = 0;
}

/* Such a process can join after the change, and nothing keeps it out. */
bool tenant_is_heeded(const struct tenant_view *view, struct error *error)
{
    const struct tenant_spec *spec = &view->spec;
    if (view->unconfined_pid && limits_have_sms(&spec->limits))
        return fail(error,
                    "process %d of tenant '%s' runs under an older release of Tranche, which "
                    "ignores --sms, and can use every SM",
                    view->unconfined_pid, label_of(spec->name, sizeof spec->name).text);
    return !view->heedless_pid ||
           (spec->run_state == RUN_RUNNING && limits_equal(&spec->limits, &spec->first_limits)) ||
           fail(error,
                "process %d of tenant '%s' runs under an older release of Tranche, and heeds "
                "neither 'set' nor 'pause'",
                view->heedless_pid, label_of(spec->name, sizeof spec->name).text);
}

bool tenant_has_limits(const struct tenant_row *row)
{
    return row->limit_bytes.known || row->memory_ppm.known || row->compute_ppm.known ||
           row->guarantee_ppm.known || row->priority || tenant_limits_sms(row);
}

const char *tenant_limits_state(const struct tenant_row *row)
{
    if (!row->attached)
        return "never attached";
    if (row->unconfined_pid)
        return "not in force";
    return tenant_has_limits(row) ? "in force" : "none set";
}

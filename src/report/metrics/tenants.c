#include "report/metrics/tenants.h"

#include "report/partitions.h"
#include "report/states.h"

#define PREFIX "tranche_tenant_"

enum {
    NS_DECIMALS = 9,
    PPM_DECIMALS = 6
};

struct family {
    const char *name;
    int decimals;
    const char *help;
};

static const struct family COUNTERS[TOTAL_COUNT] = {
    [TOTAL_GPU_NS] = {PREFIX "gpu_seconds_total", NS_DECIMALS, "GPU time that the tenant used."},
    [TOTAL_THROTTLED_NS] = {PREFIX "throttled_seconds_total", NS_DECIMALS,
                            "Time for which its cap held it back."},
    [TOTAL_WAITED_NS] = {PREFIX "waited_seconds_total", NS_DECIMALS,
                         "Time for which it waited for turns."},
    [TOTAL_DISPLACED_NS] = {PREFIX "displaced_seconds_total", NS_DECIMALS,
                            "Time that it lost to other processes' time slices."},
    [TOTAL_REFUSED_ALLOCATIONS] = {PREFIX "refused_allocations_total", 0,
                                   "Allocations that its quota refused."},
    [TOTAL_FAILED_LAUNCHES] =
        {PREFIX "failed_launches_total", 0,
         "Its launches that failed, all counted under the first GPU that it used."},
};

enum gauge {
    GAUGE_USED,
    GAUGE_KIND,
    GAUGE_PEAK,
    GAUGE_EVICTED,
    GAUGE_QUOTA,
    GAUGE_CAP,
    GAUGE_GUARANTEE,
    GAUGE_SMS,
    GAUGE_SHARED_SMS,
    GAUGE_THREAD_PERCENTAGE,
    GAUGE_CONCURRENT,
    GAUGE_LIMITED,
    GAUGE_ATTACHED,
    GAUGE_IN_FORCE,
    GAUGE_SHORT,
    GAUGE_PROCESSES,
    GAUGE_STATE,
    GAUGE_PRIORITY,
    GAUGE_COUNT
};

static const struct family GAUGES[GAUGE_COUNT] = {
    [GAUGE_USED] = {PREFIX "memory_used_bytes", 0, "GPU memory that the tenant holds."},
    [GAUGE_KIND] = {PREFIX "memory_kind_bytes", 0, "The parts of the memory that it holds."},
    [GAUGE_PEAK] = {PREFIX "memory_peak_bytes", 0, "The most memory that it has held."},
    [GAUGE_EVICTED] = {PREFIX "memory_evicted_bytes", 0, "Its memory that was moved to the host."},
    [GAUGE_QUOTA] = {PREFIX "memory_limit_bytes", 0, "Its quota, if it has one."},
    [GAUGE_CAP] = {PREFIX "compute_limit_ratio", PPM_DECIMALS,
                   "Its cap on GPU time, 0 to 1, if it has one."},
    [GAUGE_GUARANTEE] = {PREFIX "guarantee_ratio", PPM_DECIMALS,
                         "Its guarantee of GPU time, 0 to 1, if it has one."},
    [GAUGE_SMS] = {PREFIX "sms_limit", 0,
                   "The SMs that it was granted, if it is confined to some."},
    [GAUGE_SHARED_SMS] = {PREFIX "sms_shared", 0,
                          "Those of its SMs that another tenant was granted too."},
    [GAUGE_THREAD_PERCENTAGE] = {PREFIX "sms_by_thread_percentage", 0,
                                 "1 if its limit on SMs is only a ceiling that MPS keeps."},
    [GAUGE_CONCURRENT] = {PREFIX "concurrent", 0,
                          "1 if it runs under MPS, at the same moment as others."},
    [GAUGE_LIMITED] = {PREFIX "limited", 0,
                       "1 if it has a quota, cap, guarantee, priority or limit on SMs."},
    [GAUGE_ATTACHED] = {PREFIX "attached", 0,
                        "1 once a process has reached CUDA through Tranche. Until then its use "
                        "reads 0, whatever it does on the GPU."},
    [GAUGE_IN_FORCE] = {PREFIX "limits_in_force", 0,
                        "1 if it has limits, is attached and heeds them."},
    [GAUGE_SHORT] = {PREFIX "short_of_guarantee", 0,
                     "1 while others' time slices cost it part of its guarantee."},
    [GAUGE_PROCESSES] = {PREFIX "processes", 0, "Its live CUDA processes."},
    [GAUGE_STATE] = {PREFIX "state", 0, "1, with the state that it is in."},
    [GAUGE_PRIORITY] = {PREFIX "priority", 0, "1, with the priority that it runs at."},
};

static const char *const KIND_NAMES[MEMORY_KIND_COUNT] = {
    [MEMORY_ALLOCATIONS] = "allocation",
    [MEMORY_CONTEXTS] = "context",
    [MEMORY_POOLS] = "pool",
    [MEMORY_GRAPHS] = "graph",
};

struct sample {
    struct figure figure;
    const char *label; /* one more, or NULL */
    const char *label_value;
};

static struct sample plain(struct figure figure)
{
    return (struct sample){.figure = figure};
}

static struct sample count(uint64_t value)
{
    return plain(known_if(true, value));
}

static struct sample sample_of(const struct tenant_row *row, enum gauge gauge, int kind)
{
    switch (gauge) {
    case GAUGE_USED:
        return plain(account_figure(row, row->used_bytes));
    case GAUGE_KIND:
        return (struct sample){account_figure(row, row->kind_bytes[kind]), "kind",
                               KIND_NAMES[kind]};
    case GAUGE_PEAK:
        return plain(account_figure(row, row->peak_bytes));
    case GAUGE_EVICTED:
        return plain(account_figure(row, row->evicted_bytes));
    case GAUGE_QUOTA:
        return plain(row->limit_bytes);
    case GAUGE_CAP:
        return plain(row->compute_ppm);
    case GAUGE_GUARANTEE:
        return plain(row->guarantee_ppm);
    case GAUGE_SMS:
        return plain(row->sms);
    case GAUGE_SHARED_SMS:
        return plain(row->shared_sms);
    case GAUGE_THREAD_PERCENTAGE:
        return plain(known_if(tenant_limits_sms(row), tenant_uses_thread_percentage(row)));
    case GAUGE_CONCURRENT:
        return count(row->concurrent);
    case GAUGE_LIMITED:
        return count(tenant_has_limits(row));
    case GAUGE_ATTACHED:
        return count(row->attached);
    case GAUGE_IN_FORCE:
        return count(row->attached && tenant_has_limits(row) && !row->unconfined_pid);
    case GAUGE_SHORT:
        return row->guarantee_ppm.known ? plain(account_figure(row, row->is_short)) : count(0);
    case GAUGE_PROCESSES:
        return count(row->pid_count);
    case GAUGE_STATE:
        return (struct sample){known_if(true, 1), "state", state_name(row->state)};
    default:
        return (struct sample){known_if(true, 1), "priority", priority_name(row->priority)};
    }
}

/* A family's heading waits for its first sample. */
struct writer {
    struct exposition *out;
    const struct family *family;
    const char *type;
    bool headed;
};

static void write_sample(struct writer *writer, const struct account *account, struct sample sample)
{
    const struct family *family = writer->family;
    if (!sample.figure.known)
        return;
    if (!writer->headed)
        exposition_add_family(writer->out, family->name, writer->type, family->help);
    writer->headed = true;
    exposition_begin(writer->out, family->name, &account->labels);
    if (sample.label)
        exposition_add_label(writer->out, sample.label, sample.label_value);
    exposition_end_scaled(writer->out, sample.figure.value, family->decimals);
}

static bool is_shown(const struct accounts *accounts, const struct account *account,
                     const struct metric_style *style)
{
    return accounts->updated_ns - account->seen_ns <= ACCOUNTS_LINGER_NS &&
           (!account->gpu_index.known ||
            style_has_bit(style->devices.gpus, account->gpu_index.value) ||
            style_shows_instance(style, &account->instance));
}

void tenants_expose(struct exposition *out, const struct accounts *accounts,
                    const struct metric_style *style)
{
    for (int total = 0; total < TOTAL_COUNT; total++) {
        struct writer writer = {out, &COUNTERS[total], "counter", false};
        for (size_t i = 0; i < accounts->count; i++) {
            const struct account *account = accounts->entries[i];
            if (is_shown(accounts, account, style))
                write_sample(&writer, account, plain(account->totals[total]));
        }
    }
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        struct writer writer = {out, &GAUGES[gauge], "gauge", false};
        int kinds = gauge == GAUGE_KIND ? MEMORY_KIND_COUNT : 1;
        for (size_t i = 0; i < accounts->count; i++) {
            const struct account *account = accounts->entries[i];
            for (int kind = 0; kind < kinds && account->row && is_shown(accounts, account, style);
                 kind++)
                write_sample(&writer, account, sample_of(account->row, gauge, kind));
        }
    }
}

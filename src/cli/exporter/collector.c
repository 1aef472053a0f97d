#include "cli/exporter/collector.h"

#include "base/clock.h"
#include "cli/exporter/kubelet.h"
#include "cli/exporter/sampler.h"
#include "cli/exporter/selection.h"
#include "cli/sentence.h"
#include "report/metrics/ceilings.h"
#include "report/metrics/tenants.h"
#include "report/monitor.h"

#include <stdlib.h>

#define START_PATIENCE_NS (800 * MILLISECOND_NS)

enum trouble_kind {
    TROUBLE_NVML,
    TROUBLE_FIELDS,
    TROUBLE_GPUS,
    TROUBLE_JOBS,
    TROUBLE_KUBELET,
    TROUBLE_STATE,
    TROUBLE_RECORD,
    TROUBLE_COUNT
};

static const struct trouble TROUBLES[TROUBLE_COUNT] = {
    [TROUBLE_NVML] = {"the GPUs' series are left out until NVML answers",
                      .recovery = "NVML answers again"},
    [TROUBLE_FIELDS] = {"fields that cannot be read are left out for now",
                        .recovery = "every field can be read again"},
    [TROUBLE_GPUS] = {"a GPU is left out", .recovery = "every chosen GPU is there again"},
    [TROUBLE_JOBS] = {"hpc_job labels are left out", .recovery = "the jobs can be read again"},
    [TROUBLE_KUBELET] = {"pod labels stay as they are until the kubelet answers",
                         .recovery = "the kubelet answers again"},
    [TROUBLE_STATE] = {"the tenants are left out for now",
                       .recovery = "the tenants can be read again"},
    [TROUBLE_RECORD] = {"a tenant's series may be missing or wrong",
                        .recovery = "every tenant's record is in order again"},
};

struct collector {
    const struct settings *settings;
    struct selection selection;
    struct sampler *sampler;
    struct monitor *monitor;
    struct kubelet kubelet;
    struct accounts accounts;
    struct trouble troubles[TROUBLE_COUNT];
    bool nvml_up;
    bool state_up;
    uint64_t serial;
    struct device_reading reading; /* the last good one, which keeps the tenants' labels */
};

struct collector *collector_open(const struct settings *settings, struct error *error)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector) {
        fail(error, "out of memory");
        return NULL;
    }
    collector->settings = settings;
    collector->kubelet.socket_path = settings->kubelet_socket;
    collector->kubelet.more_resources = settings->more_resources;
    collector->accounts.pods = &collector->kubelet.pods;
    memcpy(collector->troubles, TROUBLES, sizeof TROUBLES);
    if (selection_load(&collector->selection, settings->counter_path, error) &&
        (collector->monitor = monitor_open(settings->state_directory, error)) &&
        (collector->sampler = sampler_start(&collector->selection.needs, settings->interval_ns,
                                            &settings->style, error)))
        return collector;
    collector_close(collector);
    return NULL;
}

static bool has_chosen_instances(const struct card_list *cards, uint64_t chosen,
                                 struct error *error)
{
    uint64_t missing = chosen == STYLE_ALL_GPUS ? 0 : chosen;
    struct error known = {""};
    for (const struct card *card = cards->cards; card < cards->cards + cards->count; card++) {
        if (!card->instance.exists || card->instance.dcgm_id >= NVML_MOST_CARDS)
            continue;
        missing &= ~(UINT64_C(1) << card->instance.dcgm_id);
        sentence_add(&known, "%s%u (GPU %s)", known.text[0] ? ", " : "", card->instance.dcgm_id,
                     card_label(card).text);
    }
    return !missing || fail(error, "--devices names MIG instance %d, but NVML lists %s",
                            __builtin_ctzll(missing), known.text[0] ? known.text : "none");
}

static bool has_chosen_gpus(const struct collector *collector, struct error *error)
{
    const struct device_choice *chosen = &collector->settings->style.devices;
    const struct card_list *cards = &collector->reading.report.cards;
    size_t count = cards->count ? cards->cards[cards->count - 1].index + 1 : 0;
    if (chosen->gpus != STYLE_ALL_GPUS && count < NVML_MOST_CARDS && chosen->gpus >> count)
        return fail(error, "--devices names GPU %zu, but NVML lists %zu, counted from 0",
                    count + (size_t)__builtin_ctzll(chosen->gpus >> count), count);
    return has_chosen_instances(cards, chosen->instances, error) &&
           (chosen->gpus || devices_shown(cards, &collector->settings->style) ||
            fail(error, "--devices asks only for MIG instances, but NVML lists none; use f"));
}

static void note(struct collector *collector, enum trouble_kind kind, bool well,
                 const struct error *cause)
{
    trouble_note(&collector->troubles[kind], well ? NULL : cause);
}

static void fetch_cards(struct collector *collector)
{
    struct error error;
    enum sampler_state state =
        sampler_fetch(collector->sampler, &collector->reading, &collector->serial, &error);
    collector->nvml_up = state == SAMPLER_CURRENT;
    note(collector, TROUBLE_NVML, state != SAMPLER_DOWN, &error);
}

/* Returns the tenants, or NULL. They last until the next look. */
static const struct snapshot *look(struct collector *collector)
{
    const struct metric_style *style = &collector->settings->style;
    struct error error;
    fetch_cards(collector);
    if (collector->nvml_up) {
        note(collector, TROUBLE_GPUS, has_chosen_gpus(collector, &error), &error);
        note(collector, TROUBLE_FIELDS,
             selection_check(&collector->selection, &collector->reading, style, &error), &error);
    }
    if (collector->kubelet.socket_path)
        note(collector, TROUBLE_KUBELET, collector->kubelet.up, &collector->kubelet.why_down);

    const struct snapshot *snapshot =
        monitor_take_tenants(collector->monitor, &collector->reading.report.cards, &error);
    collector->state_up =
        accounts_update(&collector->accounts, snapshot, style, clock_now_ns(), &error) && snapshot;
    note(collector, TROUBLE_STATE, collector->state_up, &error);
    if (snapshot)
        note(collector, TROUBLE_RECORD, !snapshot->tenant_trouble.text[0],
             &snapshot->tenant_trouble);
    return snapshot;
}

bool collector_join(struct collector *collector, struct event_base *base, struct error *error)
{
    int64_t until_ns = clock_now_ns() + START_PATIENCE_NS;
    if (collector->kubelet.socket_path && !kubelet_follow(&collector->kubelet, base, error))
        return false;
    sampler_await_start(collector->sampler, until_ns - clock_now_ns());
    fetch_cards(collector);
    if (collector->nvml_up && !has_chosen_gpus(collector, error))
        return false;
    look(collector);
    return true;
}

void collector_leave(struct collector *collector)
{
    kubelet_leave(&collector->kubelet);
}

void collector_tend(struct collector *collector)
{
    if (selection_reload(&collector->selection, false))
        sampler_want(collector->sampler, &collector->selection.needs);
    look(collector);
}

void collector_glance(struct collector *collector)
{
    monitor_notice(collector->monitor);
}

void collector_reload(struct collector *collector)
{
    if (selection_reload(&collector->selection, true))
        sampler_want(collector->sampler, &collector->selection.needs);
}

static void expose_flag(struct exposition *out, const struct metric_style *style, const char *name,
                        const char *help, bool value)
{
    exposition_add_family(out, name, "gauge", help);
    exposition_begin(out, name, &(struct exposition){0});
    style_add_hostname(out, style);
    exposition_end(out, value ? "1" : "0");
}

void collector_expose(struct collector *collector, struct exposition *out)
{
    const struct metric_style *style = &collector->settings->style;
    struct error error;
    const struct snapshot *snapshot = look(collector);
    if (collector->nvml_up)
        note(collector, TROUBLE_JOBS,
             devices_expose(out, &collector->reading, &collector->selection.list, style,
                            collector->accounts.pods, &error),
             &error);
    expose_flag(out, style, "tranche_nvml_up", "1 while NVML answers.", collector->nvml_up);
    expose_flag(out, style, "tranche_state_up", "1 while the state directory can be read.",
                collector->state_up);
    if (collector->kubelet.socket_path)
        expose_flag(out, style, "tranche_kubelet_up", "1 while the kubelet lists its pods.",
                    collector->kubelet.up);
    tenants_expose(out, &collector->accounts, style);
    if (snapshot)
        ceilings_expose(out, snapshot, style);
}

bool collector_close(struct collector *collector)
{
    if (!collector)
        return true;
    bool stopped = !collector->sampler || sampler_stop(collector->sampler);
    accounts_free(&collector->accounts);
    monitor_close(collector->monitor);
    selection_free(&collector->selection);
    free(collector);
    return stopped;
}

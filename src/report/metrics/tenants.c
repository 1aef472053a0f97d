#include "report/metrics/tenants.h"

#include "report/partitions.h"
#include "report/states.h"

#define PREFIX "tranche_tenant_"

struct family {
    const char *name;
    int decimals;
    const char *help;
};

#define FAMILY(name, decimals, value, help) {PREFIX #name, decimals, help},
static const struct family COUNTERS[] = {TENANT_COUNTERS(FAMILY)};
static const struct family GAUGES[] = {TENANT_GAUGES(FAMILY)};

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

/* A gauge's series for one tenant. Those that it does not have are unknown. */
struct samples {
    struct sample of[MEMORY_KIND_COUNT];
};

static struct samples plain(struct figure figure)
{
    return (struct samples){{{.figure = figure}}};
}

static struct samples count(uint64_t value)
{
    return plain(known_if(true, value));
}

static struct samples of_use(const struct tenant_row *row, struct figure figure)
{
    return plain(account_figure(row, figure));
}

static struct samples named(const char *label, const char *name)
{
    return (struct samples){{{known_if(true, 1), label, name}}};
}

static struct samples by_kind(const struct tenant_row *row)
{
    struct samples samples;
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        samples.of[kind] =
            (struct sample){account_figure(row, row->kind_bytes[kind]), "kind", KIND_NAMES[kind]};
    return samples;
}

#define READER(name, decimals, value, help)                         \
    static struct samples read_##name(const struct tenant_row *row) \
    {                                                               \
        return value;                                               \
    }
TENANT_GAUGES(READER)

#define READER_NAME(name, ...) read_##name,
static struct samples (*const READERS[])(const struct tenant_row *) = {TENANT_GAUGES(READER_NAME)};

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
                write_sample(&writer, account, (struct sample){.figure = account->totals[total]});
        }
    }
    for (size_t gauge = 0; gauge < COUNT_OF(GAUGES); gauge++) {
        struct writer writer = {out, &GAUGES[gauge], "gauge", false};
        for (size_t i = 0; i < accounts->count; i++) {
            const struct account *account = accounts->entries[i];
            if (!account->row || !is_shown(accounts, account, style))
                continue;
            struct samples samples = READERS[gauge](account->row);
            for (size_t j = 0; j < COUNT_OF(samples.of); j++)
                write_sample(&writer, account, samples.of[j]);
        }
    }
}

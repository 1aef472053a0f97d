#include "report/metrics/ceilings.h"

#include "report/cells.h"

#define PREFIX "tranche_user_"

static const struct series {
    const char *name;
    const char *type;
    size_t offset; /* of a figure in the row */
    int decimals;
    const char *help;
} SERIES[] = {
    {PREFIX "memory_used_bytes", "gauge", offsetof(struct tenant_row, used_bytes), 0,
     "GPU memory that the tenants of a user with a ceiling hold together."},
    {PREFIX "memory_ceiling_bytes", "gauge", offsetof(struct tenant_row, limit_bytes), 0,
     "The ceiling on that, if there is one."},
    {PREFIX "gpu_seconds_total", "counter", offsetof(struct tenant_row, gpu_ns), 9,
     "GPU time that they used, since the user last had no CUDA process."},
    {PREFIX "compute_ceiling_ratio", "gauge", offsetof(struct tenant_row, compute_ppm), 6,
     "The ceiling on their GPU time, 0 to 1, if there is one."},
    {PREFIX "refused_allocations_total", "counter",
     offsetof(struct tenant_row, refused_allocations), 0, "Allocations that the ceiling refused."},
};

static void write_sample(struct exposition *out, const struct series *series,
                         const struct tenant_row *row, uint64_t value,
                         const struct metric_style *style)
{
    exposition_begin(out, series->name, &(struct exposition){0});
    exposition_add_label(out, "user", label_of_user(row->uid).text);
    exposition_add_label(out, "gpu", cell_number(row->gpu_index).text);
    exposition_add_label(out, "UUID", row->gpu_uuid.text);
    style_add_instance(out, &row->instance);
    style_add_hostname(out, style);
    exposition_end_scaled(out, value, series->decimals);
}

void ceilings_expose(struct exposition *out, const struct snapshot *snapshot,
                     const struct metric_style *style)
{
    for (const struct series *series = SERIES; series < SERIES + COUNT_OF(SERIES); series++) {
        size_t written = 0;
        for (size_t i = 0; i < snapshot->ceiling_count; i++) {
            const struct tenant_row *row = &snapshot->ceilings[i];
            const struct figure *figure = (const void *)((const char *)row + series->offset);
            bool is_shown = !row->gpu_index.known ||
                            style_has_bit(style->devices.gpus, row->gpu_index.value) ||
                            style_shows_instance(style, &row->instance);
            if (!figure->known || !is_shown)
                continue;
            if (written++ == 0)
                exposition_add_family(out, series->name, series->type, series->help);
            write_sample(out, series, row, figure->value, style);
        }
    }
}

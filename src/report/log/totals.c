#include "report/log/totals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void level_add(struct level *level, struct sensor_value reading, double seconds)
{
    if (reading.state != SENSOR_KNOWN)
        return;
    level->seconds += seconds;
    level->area += reading.value * seconds;
    level->peak = fmax(level->peak, reading.value);
}

static bool tells_energy(const struct card_sensors *sensors)
{
    return sensors->values[SENSOR_ENERGY_MILLIJOULES].state == SENSOR_KNOWN ||
           sensors->values[SENSOR_POWER_WATTS].state == SENSOR_KNOWN;
}

/* The card's counter is exact, but not all cards have one, and it restarts with the driver. */
static void add_energy(struct gpu_total *total, const struct card_sensors *sensors, double seconds)
{
    struct sensor_value before = total->last_millijoules;
    struct sensor_value now = sensors->values[SENSOR_ENERGY_MILLIJOULES];
    struct sensor_value watts = sensors->values[SENSOR_POWER_WATTS];
    bool counted =
        before.state == SENSOR_KNOWN && now.state == SENSOR_KNOWN && now.value >= before.value;
    total->joules += counted ? (now.value - before.value) / 1000 : watts.value * seconds;
    total->has_energy |= counted || (watts.state == SENSOR_KNOWN && seconds > 0);
    total->last_millijoules = now;
}

static struct gpu_total *known_gpu(const struct totals *totals, const struct gpu_row *gpu)
{
    for (size_t i = 0; i < totals->gpu_count; i++) {
        struct gpu_total *total = &totals->gpus[i];
        if (total->index == gpu->index && strcmp(total->uuid.text, gpu->uuid.text) == 0)
            return total;
    }
    return NULL;
}

double totals_joules(const struct totals *totals, const struct gpu_row *gpu)
{
    const struct gpu_total *total = known_gpu(totals, gpu);
    return total && total->has_energy && tells_energy(&gpu->sensors) ? total->joules : NAN;
}

static struct gpu_total *find_gpu(struct totals *totals, const struct gpu_row *gpu)
{
    struct gpu_total *known = known_gpu(totals, gpu);
    if (known)
        return known;
    struct gpu_total *grown = realloc(totals->gpus, (totals->gpu_count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    totals->gpus = grown;
    grown[totals->gpu_count] = (struct gpu_total){
        .index = gpu->index, .instance = gpu->instance, .uuid = gpu->uuid, .name = gpu->name};
    return &grown[totals->gpu_count++];
}

static void add_gpu(struct totals *totals, const struct gpu_row *gpu, int64_t elapsed_ns)
{
    struct gpu_total *total = find_gpu(totals, gpu);
    if (!total)
        return;
    const struct sensor_value *values = gpu->sensors.values;
    double seconds = (double)(elapsed_ns - totals->elapsed_ns) / SECOND_NS;
    if (tells_energy(&gpu->sensors)) /* or else the counter's next reading covers this time too */
        add_energy(total, &gpu->sensors, seconds);
    if (seconds <= 0)
        return;
    struct sensor_value used = {gpu->used_bytes.known ? SENSOR_KNOWN : SENSOR_FAILED,
                                (double)gpu->used_bytes.value};
    level_add(&total->busy_percent, gpu_busy_percent(gpu), seconds);
    level_add(&total->sm_percent, values[SENSOR_SM_ACTIVE_PERCENT], seconds);
    level_add(&total->used_bytes, used, seconds);
    level_add(&total->watts, values[SENSOR_POWER_WATTS], seconds);
}

/* A tenant's row with no GPU becomes that of its first one. */
static bool continues(const struct tenant_row *row, const struct tenant_row *earlier)
{
    return row->life == earlier->life && row->uid == earlier->uid &&
           strcmp(row->name.text, earlier->name.text) == 0 &&
           (!earlier->gpu_uuid.text[0] || strcmp(row->gpu_uuid.text, earlier->gpu_uuid.text) == 0);
}

static struct tenant_total *find_tenant(struct totals *totals, const struct tenant_row *row,
                                        int64_t elapsed_ns)
{
    for (size_t i = 0; i < totals->tenant_count; i++) {
        if (continues(row, &totals->tenants[i].last))
            return &totals->tenants[i];
    }
    struct tenant_total *grown =
        realloc(totals->tenants, (totals->tenant_count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    totals->tenants = grown;
    struct tenant_total *total = &grown[totals->tenant_count++];
    int64_t since_ns = totals->knows_tenants ? totals->tenants_read_ns : elapsed_ns;
    *total = (struct tenant_total){.last = *row, .since_ns = since_ns, .until_ns = since_ns};
    if (!totals->knows_tenants) {
        total->first = *row;
        total->first.members = NULL;
    }
    return total;
}

static void add_tenant(struct totals *totals, const struct tenant_row *row, bool has_ended,
                       int64_t elapsed_ns)
{
    struct tenant_total *total = find_tenant(totals, row, elapsed_ns);
    if (!total)
        return;
    if (!total->last.gpu_ns.known) /* its mean leaves out the time before it attached */
        total->since_ns = total->until_ns;
    total->cap_changed |= total->last.compute_ppm.value != row->compute_ppm.value;
    total->last = *row;
    total->last.members = NULL;
    total->most_used_bytes = max_u64(total->most_used_bytes, row->used_bytes.value);
    total->until_ns = elapsed_ns;
    total->is_gone = has_ended;
}

uint64_t totals_gpu_ns(const struct tenant_total *tenant)
{
    return excess_u64(tenant->last.gpu_ns.value, tenant->first.gpu_ns.value);
}

static bool drop_least_gone(struct totals *totals)
{
    struct tenant_total *end = totals->tenants + totals->tenant_count;
    struct tenant_total *least = NULL;
    size_t gone = 0;
    for (struct tenant_total *total = totals->tenants; total < end; total++) {
        gone += total->is_gone;
        if (total->is_gone && (!least || totals_gpu_ns(total) < totals_gpu_ns(least)))
            least = total;
    }
    if (gone <= TOTALS_MOST_GONE)
        return false;
    memmove(least, least + 1, (size_t)(end - least - 1) * sizeof *least);
    totals->tenant_count--;
    totals->left_out++;
    return true;
}

static void add_tenants(struct totals *totals, const struct snapshot *snapshot, int64_t elapsed_ns)
{
    for (size_t i = 0; i < totals->tenant_count; i++)
        totals->tenants[i].is_gone = true;
    for (size_t i = 0; i < snapshot->ended_count; i++)
        add_tenant(totals, &snapshot->ended[i], true, elapsed_ns);
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        add_tenant(totals, &snapshot->tenants[i], false, elapsed_ns);
    while (totals->tenants && drop_least_gone(totals))
        continue;
    totals->knows_tenants = true;
    totals->tenants_read_ns = elapsed_ns;
}

void totals_add(struct totals *totals, const struct sample *sample)
{
    for (size_t i = 0; sample->cards && i < sample->cards->gpu_count; i++)
        add_gpu(totals, &sample->cards->gpus[i], sample->elapsed_ns);
    if (sample->tenants)
        add_tenants(totals, sample->tenants, sample->elapsed_ns);
    totals->elapsed_ns = sample->elapsed_ns;
}

void totals_free(struct totals *totals)
{
    free(totals->gpus);
    free(totals->tenants);
    *totals = (struct totals){0};
}

#include "report/render.h"

#include "report/failures.h"
#include "report/json.h"
#include "report/partitions.h"
#include "report/states.h"

static json_t *string(const struct label *label)
{
    return label->text[0] ? json_string(label->text) : json_null();
}

static json_t *boolean(struct figure figure)
{
    return figure.known ? json_boolean(figure.value) : json_null();
}

static json_t *seconds(struct figure ns)
{
    return ns.known ? json_real((double)ns.value / SECOND_NS) : json_null();
}

static json_t *groups_array(uint64_t groups)
{
    json_t *array = groups ? json_array() : json_null();
    for (; groups; groups &= groups - 1)
        array = append(array, json_integer(__builtin_ctzll(groups)));
    return array;
}

static json_t *waiter_object(const struct waiter_row *row)
{
    const struct field fields[] = {
        {"name", json_string(row->name.text)},
        {"user", string(&row->user)},
        {"uid", json_integer(row->uid)},
        {"pid", json_integer(row->pid)},
        {"any_gpu", json_boolean(row->any_gpu)},
        {"memory_limit_bytes", integer(row->limit_bytes)},
        {"memory_limit_percent", percent(row->memory_ppm)},
        {"guarantee_percent", percent(row->guarantee_ppm)},
        {"sms_asked", integer(row->asked_sms)},
        {"sms_asked_percent", percent(row->asked_sms_ppm)},
        {"waited_seconds", seconds(row->waited_ns)},
    };
    return object_of(fields, COUNT_OF(fields));
}

static json_t *process_object(const struct process_row *row)
{
    const struct field fields[] = {
        {"pid", json_integer(row->pid)},
        {"user", string(&row->user)},
        {"uid", integer(row->uid)},
        {"command", string(&row->command)},
        {"memory_used_bytes", integer(row->used_bytes)},
    };
    return object_of(fields, COUNT_OF(fields));
}

static json_t *unmanaged_array(const struct gpu_row *gpu)
{
    json_t *array = gpu->why_unmanaged_unknown ? json_null() : json_array();
    for (size_t i = 0; i < gpu->unmanaged_count; i++)
        array = append(array, process_object(&gpu->unmanaged[i]));
    return array;
}

static json_t *mig_index(const struct instance *instance)
{
    return integer(known_if(instance->exists, instance->index));
}

static json_t *instance_object(const struct gpu_row *gpu)
{
    const struct instance *instance = &gpu->instance;
    if (!instance->exists)
        return json_null();
    const struct gpu_row *parent = gpu;
    while (parent->instance.exists)
        parent--;
    struct label profile = label_of(instance->profile, sizeof instance->profile);
    const struct field fields[] = {
        {"parent_uuid", string(&parent->uuid)},
        {"profile", string(&profile)},
        {"gpu_instance_id", json_integer(instance->gpu_instance_id)},
        {"compute_instance_id", json_integer(instance->compute_instance_id)},
        {"sms", integer(unless_zero(instance->sms))},
    };
    return object_of(fields, COUNT_OF(fields));
}

static json_t *ceiling_object(const struct tenant_row *row)
{
    const struct field fields[] = {
        {"user", string(&row->user)},
        {"uid", json_integer(row->uid)},
        {"memory_limit_bytes", integer(row->limit_bytes)},
        {"memory_used_bytes", integer(row->used_bytes)},
        {"refused_allocations", integer(row->refused_allocations)},
        {"compute_limit_percent", percent(row->compute_ppm)},
        {"gpu_seconds", seconds(row->gpu_ns)},
    };
    return object_of(fields, COUNT_OF(fields));
}

static json_t *ceilings_array(const struct snapshot *snapshot, const struct gpu_row *gpu)
{
    json_t *array = json_array();
    for (size_t i = 0; i < snapshot->ceiling_count; i++) {
        if (snapshot_gpu_of(snapshot, &snapshot->ceilings[i]) == gpu)
            array = append(array, ceiling_object(&snapshot->ceilings[i]));
    }
    return array;
}

static json_t *gpu_object(const struct snapshot *snapshot, const struct gpu_row *gpu)
{
    json_t *waiting = json_array();
    for (size_t i = 0; i < snapshot->waiter_count; i++) {
        if (&snapshot->gpus[snapshot->waiters[i].gpu_place] == gpu)
            waiting = append(waiting, waiter_object(&snapshot->waiters[i]));
    }
    const struct field fields[] = {
        {"index", json_integer(gpu->index)},
        {"uuid", string(&gpu->uuid)},
        {"name", string(&gpu->name)},
        {"mig_mode", boolean(known_if(gpu->mig >= MIG_OFF, gpu->mig == MIG_ON))},
        {"mig_index", mig_index(&gpu->instance)},
        {"mig_instance", instance_object(gpu)},
        {"memory_total_bytes", integer(gpu->total_bytes)},
        {"memory_used_bytes", integer(gpu->used_bytes)},
        {"memory_usable_bytes", integer(gpu->usable_bytes)},
        {"memory_promised_bytes", integer(gpu->promised_bytes)},
        {"memory_outside_quotas_bytes", integer(gpu->outside_bytes)},
        {"memory_left_to_promise_bytes", integer(gpu->left_bytes)},
        {"memory_oversubscribed_bytes", integer(gpu->excess_bytes)},
        {"memory_taken_from_promises_bytes", integer(gpu->taken_bytes)},
        {"guaranteed_percent", percent(gpu->guaranteed_ppm)},
        {"guarantees_oversubscribed",
         boolean(known_if(gpu->guaranteed_ppm.known, gpu->guaranteed_ppm.value > WHOLE_PPM))},
        {"sms_total",
         integer(unless_zero(gpu->split.groups ? gpu->split.card_sms : gpu->instance.sms))},
        {"sms_free", integer(gpu->free_sms)},
        {"sm_group_count", integer(unless_zero(gpu->split.groups))},
        {"sm_group_size", integer(unless_zero(gpu->split.group_sms))},
        {"ceilings", ceilings_array(snapshot, gpu)},
        {"waiting", waiting},
        {"unmanaged", unmanaged_array(gpu)},
    };
    return object_of(fields, COUNT_OF(fields));
}

static json_t *tenant_object(const struct tenant_row *row)
{
    const char *method = tenant_sms_method(row);
    struct explanation last_failure = failures_explain_last(row);
    json_t *pids = json_array();
    for (size_t i = 0; i < row->pid_count; i++)
        pids = append(pids, json_integer(row->members[i].pid));
    const struct field fields[] = {
        {"name", json_string(row->name.text)},
        {"user", string(&row->user)},
        {"uid", json_integer(row->uid)},
        {"parent", string(&row->parent)},
        {"hpc_job", string(&row->job)},
        {"attached", json_boolean(row->attached)},
        {"state", json_string(state_name(row->state))},
        {"gpu_uuid", string(&row->gpu_uuid)},
        {"gpu_index", integer(row->gpu_index)},
        {"mig_index", mig_index(&row->instance)},
        {"pids", pids},
        {"memory_limit_bytes", integer(row->limit_bytes)},
        {"memory_limit_percent", percent(row->memory_ppm)},
        {"memory_used_bytes", integer(row->used_bytes)},
        {"memory_context_bytes", integer(row->kind_bytes[MEMORY_CONTEXTS])},
        {"memory_allocation_bytes", integer(row->kind_bytes[MEMORY_ALLOCATIONS])},
        {"memory_pool_reserved_bytes", integer(row->kind_bytes[MEMORY_POOLS])},
        {"memory_pool_in_use_bytes", integer(row->pool_in_use_bytes)},
        {"memory_graph_bytes", integer(row->kind_bytes[MEMORY_GRAPHS])},
        {"memory_evicted_bytes", integer(row->evicted_bytes)},
        {"memory_peak_bytes", integer(row->peak_bytes)},
        {"refused_allocations", integer(row->refused_allocations)},
        {"compute_limit_percent", percent(row->compute_ppm)},
        {"guarantee_percent", percent(row->guarantee_ppm)},
        {"priority", row->priority ? json_string(priority_name(row->priority)) : json_null()},
        {"sms_limit", integer(row->sms)},
        {"sms_asked", integer(row->asked_sms)},
        {"sms_asked_percent", percent(row->asked_sms_ppm)},
        {"sms_method", method ? json_string(method) : json_null()},
        {"sms_shared", integer(row->shared_sms)},
        {"sm_groups", groups_array(row->partition.groups)},
        {"concurrent", json_boolean(row->concurrent)},
        {"gpu_seconds", seconds(row->gpu_ns)},
        {"throttled_seconds", seconds(row->throttled_ns)},
        {"waited_seconds", seconds(row->waited_ns)},
        {"displaced_seconds", seconds(row->displaced_ns)},
        {"short_of_guarantee", boolean(row->is_short)},
        {"failed_launches", integer(row->failed_launches)},
        {"last_launch_failure",
         last_failure.text[0] ? json_string(last_failure.text) : json_null()},
        {"saved_calls", integer(row->saved_calls)},
    };
    return object_of(fields, COUNT_OF(fields));
}

bool render_json(const struct snapshot *snapshot, FILE *out, struct error *error)
{
    json_t *gpus = json_array();
    for (size_t i = 0; i < snapshot->gpu_count; i++)
        gpus = append(gpus, gpu_object(snapshot, &snapshot->gpus[i]));
    json_t *tenants = json_array();
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        tenants = append(tenants, tenant_object(&snapshot->tenants[i]));

    const struct field fields[] = {{"gpus", gpus}, {"tenants", tenants}};
    return print_document(object_of(fields, COUNT_OF(fields)), out, error);
}

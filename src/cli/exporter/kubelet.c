#include "cli/exporter/kubelet.h"

#include "cluster/kubelet/pods.h"
#include "cluster/timer.h"
#include "config/text.h"

#include <string.h>

#define PERIOD_NS SECOND_NS
#define PATIENCE_NS (3 * SECOND_NS)
#define START_PATIENCE_NS (500 * MILLISECOND_NS)

static bool is_listed(const char *list, const char *resource)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (resource[0] && span_equals(span_trim((struct span){list, length}), span_of(resource)))
            return true;
    }
    return false;
}

static bool is_of_gpus(const struct kubelet *kubelet, const char *resource)
{
    struct span name = span_of(resource);
    return span_is(name, "nvidia.com/gpu") || span_take_prefix(&name, "nvidia.com/mig-") ||
           is_listed(kubelet->more_resources, resource);
}

static bool add_container(const struct kubelet *kubelet, struct pod_map *map,
                          const Kubelet__Pod *pod, const Kubelet__Container *container)
{
    struct pod_names names;
    (void)snprintf(names.space, sizeof names.space, "%s", pod->space);
    (void)snprintf(names.pod, sizeof names.pod, "%s", pod->name);
    (void)snprintf(names.container, sizeof names.container, "%s", container->name);
    bool added = true;
    for (size_t i = 0; i < container->n_holdings; i++) {
        const Kubelet__Holding *holding = container->holdings[i];
        for (size_t j = 0; j < holding->n_ids && is_of_gpus(kubelet, holding->resource); j++)
            added &= pod_map_add(map, HOLDING_DEVICE, holding->ids[j], &names);
    }
    struct unit_set units;
    if (!pods_units_of(container, NULL, &units))
        return added;
    char tenant[TENANT_NAME_BYTES];
    units_tenant_name(&units, tenant);
    return added && pod_map_add(map, HOLDING_TENANT, tenant, &names);
}

static bool take_list(struct kubelet *kubelet, const Kubelet__PodList *list)
{
    struct pod_map map = {0};
    bool whole = true;
    for (size_t i = 0; i < list->n_pods; i++) {
        const Kubelet__Pod *pod = list->pods[i];
        for (size_t j = 0; j < pod->n_containers && pod->name[0]; j++)
            whole &= add_container(kubelet, &map, pod, pod->containers[j]);
    }
    pod_map_free(whole ? &kubelet->pods : &map);
    if (whole)
        kubelet->pods = map;
    return whole || fail(&kubelet->why_down, "out of memory while listing pods");
}

static void on_answer(ProtobufCMessage *answer, const struct error *cause, void *data)
{
    struct kubelet *kubelet = data;
    kubelet->call = NULL;
    if (!answer)
        kubelet->why_down = *cause;
    kubelet->up = answer && take_list(kubelet, (Kubelet__PodList *)answer);
    message_free(answer);
}

static void on_clock(evutil_socket_t fd, short what, void *data)
{
    (void)fd;
    (void)what;
    struct kubelet *kubelet = data;
    if (kubelet->call)
        return;
    struct grpc_question question = pods_question(kubelet->socket_path, PATIENCE_NS);
    question.done = on_answer;
    question.data = kubelet;
    kubelet->call = grpc_call_start(kubelet->base, &question, &kubelet->why_down);
    if (!kubelet->call)
        kubelet->up = false;
}

bool kubelet_follow(struct kubelet *kubelet, struct event_base *base, struct error *error)
{
    struct error cause = {""};
    on_answer((ProtobufCMessage *)pods_list(kubelet->socket_path, START_PATIENCE_NS, &cause),
              &cause, kubelet);
    kubelet->base = base;
    kubelet->clock = timer_every(base, PERIOD_NS, on_clock, kubelet);
    return kubelet->clock || fail(error, "out of memory");
}

void kubelet_leave(struct kubelet *kubelet)
{
    grpc_call_cancel(kubelet->call);
    timer_free(kubelet->clock);
    pod_map_free(&kubelet->pods);
    kubelet->call = NULL;
    kubelet->clock = NULL;
}

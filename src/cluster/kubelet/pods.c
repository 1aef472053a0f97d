#include "cluster/kubelet/pods.h"

#include <string.h>

struct grpc_question pods_question(const char *socket_path, int64_t patience_ns)
{
    static const Kubelet__Nothing nothing = KUBELET__NOTHING__INIT;
    return (struct grpc_question){.socket_path = socket_path,
                                  .method = "/v1.PodResourcesLister/List",
                                  .request = &nothing.base,
                                  .answer_type = &kubelet__pod_list__descriptor,
                                  .patience_ns = patience_ns};
}

struct outcome {
    Kubelet__PodList *list;
    struct error *error;
};

static void keep(ProtobufCMessage *answer, const struct error *cause, void *data)
{
    struct outcome *outcome = data;
    outcome->list = (Kubelet__PodList *)answer;
    if (!answer)
        *outcome->error = *cause;
}

Kubelet__PodList *pods_list(const char *socket_path, int64_t patience_ns, struct error *error)
{
    struct event_base *base = event_base_new();
    if (!base) {
        fail(error, "cannot ask the kubelet: out of memory or descriptors");
        return NULL;
    }
    struct outcome outcome = {.error = error};
    struct grpc_question question = pods_question(socket_path, patience_ns);
    question.done = keep;
    question.data = &outcome;
    struct grpc_call *call = grpc_call_start(base, &question, error);
    /* The loop ends with the call, whose events are its only ones. */
    if (call && event_base_dispatch(base) < 0) {
        fail(error, "cannot wait for the kubelet: %m");
        grpc_call_cancel(call);
    }
    event_base_free(base);
    return outcome.list;
}

/* The kubelet may give each id an entry of its own. */
bool pods_units_of(const Kubelet__Container *container, const char *resource,
                   struct unit_set *units)
{
    struct error foreign;
    *units = (struct unit_set){0};
    for (size_t i = 0; i < container->n_holdings; i++) {
        const Kubelet__Holding *holding = container->holdings[i];
        /* NVIDIA's plugin names the replicas of a time-sliced card as we name units. */
        bool wanted = resource ? strcmp(holding->resource, resource) == 0
                               : strncmp(holding->resource, "nvidia.com/", 11) != 0;
        if (wanted && units_add_ids(units, holding->ids, holding->n_ids, &foreign) && units->count)
            resource = holding->resource;
    }
    return units->count > 0;
}

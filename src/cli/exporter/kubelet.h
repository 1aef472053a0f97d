/* The pods, as the kubelet last listed them. Only the start waits for it. */
#ifndef TRANCHE_CLI_EXPORTER_KUBELET_H
#define TRANCHE_CLI_EXPORTER_KUBELET_H

#include "cluster/grpc/client.h"
#include "report/metrics/pod_map.h"

/* Set the first two, and zero the rest. */
struct kubelet {
    const char *socket_path;
    const char *more_resources; /* with commas between; their devices are GPUs too */

    struct pod_map pods; /* outlasts a failure: no pod starts without the kubelet */
    bool up;
    struct error why_down;

    struct event_base *base;
    struct event *clock;
    struct grpc_call *call;
};

/* Waits briefly for a first list, and from then on asks each second in that loop. A kubelet that
 * does not answer is no failure here. */
bool kubelet_follow(struct kubelet *kubelet, struct event_base *base, struct error *error);

/* Before the loop is freed, also after a failure or with no start. */
void kubelet_leave(struct kubelet *kubelet);

#endif

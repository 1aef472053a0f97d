/* Which container holds which devices, from the kubelet's pod-resources API. The process must
 * ignore SIGPIPE. */
#ifndef TRANCHE_CLUSTER_KUBELET_PODS_H
#define TRANCHE_CLUSTER_KUBELET_PODS_H

#include "cluster/grpc/client.h"
#include "cluster/kubelet/units.h"

#include <kubelet.pb-c.h>

#define PODS_DEFAULT_SOCKET "/var/lib/kubelet/pod-resources/kubelet.sock"

/* The List call, for an event loop. The caller fills in `done`, whose answer is a Kubelet__PodList.
 * It has sidecars, but no other init containers. Its texts are unchecked. */
struct grpc_question pods_question(const char *socket_path, int64_t patience_ns);

/* The same for a thread that can wait. The caller gives the list to message_free. */
Kubelet__PodList *pods_list(const char *socket_path, int64_t patience_ns, struct error *error);

/* A container's units of one resource, or with NULL of whichever has ids like ours; false if it has
 * none. They give its card, and through units_tenant_name its tenant. */
bool pods_units_of(const Kubelet__Container *container, const char *resource,
                   struct unit_set *units);

#endif

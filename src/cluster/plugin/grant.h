/* What Allocate tells the kubelet to give a container: its share's mounts, and its card. */
#ifndef TRANCHE_CLUSTER_PLUGIN_GRANT_H
#define TRANCHE_CLUSTER_PLUGIN_GRANT_H

#include "cluster/plugin/inventory.h"

#include <kubelet.pb-c.h>

enum {
    GRANT_MOST_PARTS = MOUNT_COUNT + 1 /* of each kind */
};

/* The message, and what it points to. */
struct container_grant {
    Kubelet__Grant message;
    struct mount files[MOUNT_COUNT];
    char marker_path[128];
    char node_path[48];
    char cdi_name[OFFER_KIND_BYTES + sizeof(struct short_text)];
    char annotation_key[128];
    Kubelet__Pair variables[2], *variable_list[2];
    Kubelet__Mount mounts[GRANT_MOST_PARTS], *mount_list[GRANT_MOST_PARTS];
    Kubelet__DeviceNode nodes[GRANT_MOST_PARTS], *node_list[GRANT_MOST_PARTS];
    Kubelet__Pair annotation, *annotation_list;
    Kubelet__CdiDevice cdi_device, *cdi_list;
};

bool container_grant_make(struct container_grant *grant, const struct offer *offer,
                          const struct stock *card, const char *tenant, struct error *error);

#endif

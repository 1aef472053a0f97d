#include "cluster/plugin/grant.h"
#include "driver/variables.h"

#include <inttypes.h>
#include <stdio.h>

/* NVIDIA's runtime takes the names of what is mounted here for the container's GPUs. */
#define MARKER_DIRECTORY "/var/run/nvidia-container-devices"

static void add_variable(struct container_grant *grant, const char *name, const char *value)
{
    size_t i = grant->message.n_variables++;
    Kubelet__Pair *pair = grant->variable_list[i] = &grant->variables[i];
    kubelet__pair__init(pair);
    pair->key = (char *)name;
    pair->value = (char *)value;
}

static void add_mount(struct container_grant *grant, const char *host_path,
                      const char *container_path, bool read_only)
{
    size_t i = grant->message.n_mounts++;
    Kubelet__Mount *mount = grant->mount_list[i] = &grant->mounts[i];
    kubelet__mount__init(mount);
    mount->host_path = (char *)host_path;
    mount->container_path = (char *)container_path;
    mount->read_only = read_only;
}

static void add_node(struct container_grant *grant, const char *path)
{
    size_t i = grant->message.n_nodes++;
    Kubelet__DeviceNode *node = grant->node_list[i] = &grant->nodes[i];
    kubelet__device_node__init(node);
    node->host_path = node->container_path = (char *)path;
    node->permissions = "rw";
}

static bool add_nodes(struct container_grant *grant, const struct stock *card, struct error *error)
{
    if (!card->minor.known)
        return fail(error,
                    "NVML does not say which device node %s has; choose another "
                    "--device-list-strategy",
                    card->uuid.text);
    (void)snprintf(grant->node_path, sizeof grant->node_path, "/dev/nvidia%" PRIu64,
                   card->minor.value);
    add_node(grant, grant->node_path);
    add_node(grant, "/dev/nvidiactl");
    add_node(grant, "/dev/nvidia-uvm");
    add_node(grant, "/dev/nvidia-uvm-tools");
    return true;
}

static void add_cdi(struct container_grant *grant, const struct offer *offer, const char *uuid,
                    const char *tenant)
{
    (void)snprintf(grant->cdi_name, sizeof grant->cdi_name, "%s=%s", offer->cdi_kind, uuid);
    kubelet__cdi_device__init(&grant->cdi_device);
    grant->cdi_device.name = grant->cdi_name;
    grant->cdi_list = &grant->cdi_device;
    grant->message.cdi_devices = &grant->cdi_list;
    grant->message.n_cdi_devices = offer->strategies[STRATEGY_CDI_CRI];

    (void)snprintf(grant->annotation_key, sizeof grant->annotation_key, "cdi.k8s.io/tranche_%s",
                   tenant);
    kubelet__pair__init(&grant->annotation);
    grant->annotation.key = grant->annotation_key;
    grant->annotation.value = grant->cdi_name;
    grant->annotation_list = &grant->annotation;
    grant->message.annotations = &grant->annotation_list;
    grant->message.n_annotations = offer->strategies[STRATEGY_CDI_ANNOTATIONS];
}

/* It is always set, because CUDA's images say "all". */
static const char *visible_devices(const struct offer *offer, const char *uuid)
{
    if (offer->strategies[STRATEGY_ENVVAR])
        return uuid;
    return offer->strategies[STRATEGY_VOLUME_MOUNTS] ? MARKER_DIRECTORY : "void";
}

bool container_grant_make(struct container_grant *grant, const struct offer *offer,
                          const struct stock *card, const char *tenant, struct error *error)
{
    const char *uuid = card->uuid.text;
    kubelet__grant__init(&grant->message);
    grant->message.variables = grant->variable_list;
    grant->message.mounts = grant->mount_list;
    grant->message.nodes = grant->node_list;

    mounts_list(&offer->stage, tenant, grant->files);
    for (const struct mount *file = grant->files; file < grant->files + MOUNT_COUNT; file++)
        add_mount(grant, file->host_path, file->container_path, file->read_only);
    add_variable(grant, "NVIDIA_VISIBLE_DEVICES", visible_devices(offer, uuid));
    if (offer->strategies[STRATEGY_CUDA_ENVVAR])
        add_variable(grant, VARIABLE_VISIBLE, uuid);
    if (offer->strategies[STRATEGY_VOLUME_MOUNTS]) {
        (void)snprintf(grant->marker_path, sizeof grant->marker_path, MARKER_DIRECTORY "/%s", uuid);
        add_mount(grant, "/dev/null", grant->marker_path, true);
    }
    add_cdi(grant, offer, uuid, tenant);
    return !offer->strategies[STRATEGY_DEVICE_NODES] || add_nodes(grant, card, error);
}

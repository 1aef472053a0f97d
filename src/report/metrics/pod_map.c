#include "report/metrics/pod_map.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_GENERATIONS = 16 /* records are others' to write, so their parents may form a ring */
};

int pod_names_compare(const struct pod_names *a, const struct pod_names *b)
{
    int order = strcmp(a->space, b->space);
    if (order == 0)
        order = strcmp(a->pod, b->pod);
    return order ? order : strcmp(a->container, b->container);
}

/* Replicas of a device are ID::N in NVIDIA's plugin, and ID/vgpuN in GKE's. */
static int device_length(const char *id)
{
    const char *end = strstr(id, "::");
    if (!end)
        end = strstr(id, "/vgpu");
    return (int)strnlen(id, end ? (size_t)(end - id) : NVML_TEXT_BYTES);
}

bool pod_map_add(struct pod_map *map, enum holding_kind kind, const char *key,
                 const struct pod_names *holder)
{
    struct holding *entries = realloc(map->entries, (map->count + 1) * sizeof *entries);
    if (!entries)
        return false;
    map->entries = entries;
    struct holding *entry = &entries[map->count++];
    *entry = (struct holding){.kind = kind, .holder = *holder};
    (void)snprintf(entry->key, sizeof entry->key, "%.*s",
                   kind == HOLDING_DEVICE ? device_length(key) : NVML_TEXT_BYTES, key);
    return true;
}

void pod_map_free(struct pod_map *map)
{
    free(map->entries);
    *map = (struct pod_map){0};
}

static const struct pod_names *only_holder(const struct pod_map *map, enum holding_kind kind,
                                           const char *key, const char *alias)
{
    const struct pod_names *holder = NULL;
    for (size_t i = 0; i < map->count; i++) {
        const struct holding *entry = &map->entries[i];
        if (entry->kind != kind || !entry->key[0] ||
            (strcmp(entry->key, key) != 0 && strcmp(entry->key, alias) != 0))
            continue;
        if (holder && pod_names_compare(holder, &entry->holder) != 0)
            return NULL;
        holder = &entry->holder;
    }
    return holder;
}

static const struct tenant_row *find_parent(const struct tenant_row *rows, size_t count,
                                            const struct tenant_row *child)
{
    for (size_t i = 0; i < count; i++) {
        if (rows[i].uid == child->uid && strcmp(rows[i].name.text, child->parent.text) == 0)
            return &rows[i];
    }
    return NULL;
}

static const char *topmost_name(const struct snapshot *snapshot, const struct tenant_row *row)
{
    for (int i = 0; i < MOST_GENERATIONS && row->parent.text[0]; i++) {
        const struct tenant_row *parent =
            find_parent(snapshot->tenants, snapshot->tenant_count, row);
        if (!parent)
            parent = find_parent(snapshot->ended, snapshot->ended_count, row);
        if (!parent)
            return row->parent.text;
        row = parent;
    }
    return row->name.text;
}

const struct pod_names *pod_of_tenant(const struct pod_map *map, const struct snapshot *snapshot,
                                      const struct tenant_row *row)
{
    if (!map || map->count == 0)
        return NULL;
    return only_holder(map, HOLDING_TENANT, topmost_name(snapshot, row), "");
}

const struct pod_names *pod_of_card(const struct pod_map *map, const struct card *card)
{
    char name[48];
    if (card->instance.exists)
        (void)snprintf(name, sizeof name, "nvidia%u/gi%u", card->index,
                       card->instance.gpu_instance_id);
    else
        (void)snprintf(name, sizeof name, "nvidia%u", card->index);
    return map ? only_holder(map, HOLDING_DEVICE, card->uuid, name) : NULL;
}

void pod_names_add_labels(struct exposition *labels, const struct pod_names *names,
                          const struct metric_style *style)
{
    if (!names || !names->pod[0])
        return;
    bool old = style->old_namespace;
    exposition_add_label(labels, old ? "container_name" : "container", names->container);
    exposition_add_label(labels, old ? "pod_namespace" : "namespace", names->space);
    exposition_add_label(labels, old ? "pod_name" : "pod", names->pod);
}

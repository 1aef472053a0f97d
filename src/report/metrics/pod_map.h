/* Which Kubernetes container holds each tenant, and each whole GPU. */
#ifndef TRANCHE_REPORT_METRICS_POD_MAP_H
#define TRANCHE_REPORT_METRICS_POD_MAP_H

#include "report/metrics/style.h"
#include "report/snapshot.h"

/* Each has room for the longest name that Kubernetes allows. All are empty for no container. */
struct pod_names {
    char space[64];
    char pod[254];
    char container[64];
};

enum holding_kind {
    HOLDING_TENANT, /* the key is a tenant's name */
    HOLDING_DEVICE  /* the key is a device's id, from NVIDIA's plugin or GKE's */
};

struct holding {
    enum holding_kind kind;
    char key[NVML_TEXT_BYTES];
    struct pod_names holder;
};

/* Zero it first. */
struct pod_map {
    size_t count;
    struct holding *entries;
};

/* False when memory runs out. */
bool pod_map_add(struct pod_map *map, enum holding_kind kind, const char *key,
                 const struct pod_names *holder);

void pod_map_free(struct pod_map *map);

/* These take a NULL map too, and give NULL unless exactly one container is the holder. A nested
 * tenant has the holder of its ancestor. */
const struct pod_names *pod_of_tenant(const struct pod_map *map, const struct snapshot *snapshot,
                                      const struct tenant_row *row);
const struct pod_names *pod_of_card(const struct pod_map *map, const struct card *card);

int pod_names_compare(const struct pod_names *a, const struct pod_names *b);

/* Adds none for NULL, or for no container. */
void pod_names_add_labels(struct exposition *labels, const struct pod_names *names,
                          const struct metric_style *style);

#endif

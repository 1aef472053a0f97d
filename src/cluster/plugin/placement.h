/* Which units a container should get, and whether it may have those that the kubelet chose. */
#ifndef TRANCHE_CLUSTER_PLUGIN_PLACEMENT_H
#define TRANCHE_CLUSTER_PLUGIN_PLACEMENT_H

#include "cluster/kubelet/units.h"
#include "cluster/plugin/inventory.h"

#include <kubelet.pb-c.h>

struct vacancy {
    struct unit_set required;              /* an init container's, to be used again */
    struct unit_set free[NVML_MOST_CARDS]; /* by a card's place; no pod holds these */
    uint32_t count;                        /* that the container asks for */
};

bool placement_read(struct vacancy *vacancy, const struct inventory *inventory,
                    const Kubelet__Choice *choice, struct error *error);

/* Fails when no one card has room. */
bool placement_choose(const struct vacancy *vacancy, const struct inventory *inventory,
                      const struct offer *offer, struct unit_set *units, struct error *error);

/* Reads a container's ids, which must be of one card and each there once. */
bool placement_read_ids(struct unit_set *units, const Kubelet__Ids *ids, struct error *error);

/* Whether units that are on offer can be a new share. */
bool placement_check(const struct unit_set *units, const struct inventory *inventory,
                     const struct offer *offer, struct error *error);

/* The limits of a share of these units. Fails if they are not all on offer. */
bool placement_limits(const struct unit_set *units, const struct inventory *inventory,
                      const struct offer *offer, struct limits *limits, struct error *error);

#endif

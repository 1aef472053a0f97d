/* The kubelet counts whole devices, so a card is offered as many: one for each unit of its memory.
 * A unit's id is "UUID::N". */
#ifndef TRANCHE_CLUSTER_KUBELET_UNITS_H
#define TRANCHE_CLUSTER_KUBELET_UNITS_H

#include "base/error.h"
#include "base/format.h"
#include "base/limits.h"

#include <stddef.h>

#define UNITS_DEFAULT_RESOURCE "tranche.dev/gpu-memory"
#define UNITS_TENANT_PREFIX "k8s-"

enum {
    UNITS_MOST_A_CARD = 4096,
    UNIT_ID_BYTES = 56
};

/* Units of one card. */
struct unit_set {
    struct short_text card; /* its UUID, as NVML writes it */
    uint32_t count;
    uint64_t bits[UNITS_MOST_A_CARD / 64];
};

void unit_id_format(char id[UNIT_ID_BYTES], const char *card, uint32_t unit);

/* Takes only the spelling that unit_id_format gives. */
bool unit_id_parse(const char *id, struct short_text *card, uint32_t *unit);

bool units_have(const struct unit_set *units, uint32_t unit);
void units_add(struct unit_set *units, uint32_t unit);
bool units_overlap(const struct unit_set *a, const struct unit_set *b);

/* Adds ids to a set, which starts zeroed. Fails on one that is no unit's, or another card's. */
bool units_add_ids(struct unit_set *units, char *const *ids, size_t count, struct error *error);

/* The tenant of the container that holds these units. The kubelet tells a plugin nothing of the
 * pod, so the name follows from the units alone, and anyone who knows them can work it out. */
void units_tenant_name(const struct unit_set *units, char name[TENANT_NAME_BYTES]);

#endif

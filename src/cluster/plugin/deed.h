/* What a plugin remembers of a share that it gave. Each is kept in the stage as deeds/NAME.json,
 * for the plugin's next run. */
#ifndef TRANCHE_CLUSTER_PLUGIN_DEED_H
#define TRANCHE_CLUSTER_PLUGIN_DEED_H

#include "cluster/kubelet/units.h"
#include "cluster/mounts.h"

enum {
    DEED_POD_BYTES = 320 /* the longest namespace and name */
};

struct deed {
    char name[TENANT_NAME_BYTES];
    struct unit_set units;
    struct limits limits;
    char pod[DEED_POD_BYTES]; /* "NAMESPACE/NAME"; empty until it is seen with one of the units */
    int64_t touched_ns;       /* when the kubelet last asked for it; not kept */
    unsigned misses;          /* lists in a row without its pod; not kept */
};

/* Writes the deed and its share file, unless they are there as they should be. */
bool deed_write(const struct deed *deed, const struct stage *stage, struct error *error);

bool deed_remove(const struct deed *deed, const struct stage *stage, struct error *error);

/* Visits each deed in the stage, and removes those that cannot be read. */
bool deeds_read(const struct stage *stage, void (*visit)(const struct deed *deed, void *data),
                void *data, struct error *error);

#endif

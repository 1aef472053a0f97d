/* What a device plugin offers, and on which terms. */
#ifndef TRANCHE_CLUSTER_PLUGIN_OFFER_H
#define TRANCHE_CLUSTER_PLUGIN_OFFER_H

#include "cluster/mounts.h"

#include <stdint.h>

/* The ways in which a container is given its card. Several may be in use. */
enum strategy {
    STRATEGY_ENVVAR,
    STRATEGY_VOLUME_MOUNTS,
    STRATEGY_CDI_CRI,
    STRATEGY_CDI_ANNOTATIONS,
    STRATEGY_DEVICE_NODES,
    STRATEGY_CUDA_ENVVAR,
    STRATEGY_COUNT
};

enum {
    OFFER_XID_COUNT = 1024,
    OFFER_KIND_BYTES = 128
};

struct offer {
    const char *resource;
    uint64_t unit_bytes;
    uint64_t least_bytes;    /* of a share */
    uint64_t reserved_bytes; /* of each card */
    bool caps;               /* a share's guarantee is its cap too */
    bool spreads;
    bool strategies[STRATEGY_COUNT];
    const char *cdi_kind; /* shorter than OFFER_KIND_BYTES */
    bool ignored_xids[OFFER_XID_COUNT];
    struct stage stage;
};

#endif

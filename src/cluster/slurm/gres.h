/* What Slurm says of shards: in scontrol's answers, and in gres.conf. */
#ifndef TRANCHE_CLUSTER_SLURM_GRES_H
#define TRANCHE_CLUSTER_SLURM_GRES_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    GRES_MOST_GPUS = 64 /* on a node */
};

/* A job's shards on one node. */
struct shard_holding {
    uint32_t shards;
    size_t gpu_count;
    struct held_gpu {
        uint32_t index; /* Slurm's own */
        uint32_t shards;
        uint32_t total; /* 0 where Slurm does not say, as 22.05 does not */
    } gpus[GRES_MOST_GPUS];
};

/* Reads the answer about a job. One that has no shards on the node holds nothing. */
bool gres_read_job(const char *answer, const char *job, const char *node,
                   struct shard_holding *holding, struct error *error);

/* A node's GPUs and shards, each in all. */
struct node_gres {
    uint32_t gpus;
    uint32_t shards;
    bool has_types;
};

bool gres_read_node(const char *answer, struct node_gres *gres, struct error *error);

/* How many shards the GPU of that index has. A missing gres.conf spreads them evenly. */
bool gres_conf_total(const char *path, const char *node, const struct node_gres *gres,
                     uint32_t index, uint32_t *total, struct error *error);

#endif

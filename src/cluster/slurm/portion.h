/* The part of a GPU that a job's shards, and a step's, stand for. */
#ifndef TRANCHE_CLUSTER_SLURM_PORTION_H
#define TRANCHE_CLUSTER_SLURM_PORTION_H

#include "base/error.h"

#include <stdint.h>

/* What Slurm's variables say of the task that is about to start. The texts last as long as the
 * process. */
struct task {
    const char *job;
    const char *node;
    uint32_t step;
    bool has_step;   /* a batch script has none */
    uint32_t shards; /* the step's; a job with none may have inherited a count all the same */
    bool is_first;   /* of its step on this node */
    int32_t pid;     /* 0 when unknown */
};

bool task_read(struct task *task, struct error *error);

struct portion {
    uint32_t job_ppm;    /* 0 for a job with no shards on this node */
    uint32_t step_ppm;   /* 0 unless the step has fewer than the job */
    struct error notice; /* for the job's owner, or empty */
};

/* `scontrol` is as for scontrol_show. With a `shards_per_gpu` of 0, Slurm's own figure is used. */
bool portion_find(struct portion *portion, const struct task *task, const char *scontrol,
                  uint32_t shards_per_gpu, struct error *error);

#endif

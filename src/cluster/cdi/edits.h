/* What a container engine must do to put a container in a share. */
#ifndef TRANCHE_CLUSTER_CDI_EDITS_H
#define TRANCHE_CLUSTER_CDI_EDITS_H

#include "cluster/mounts.h"
#include "driver/variables.h"

#include <stdio.h>

#define EDITS_STATE_DIR "TRANCHE_STATE_DIR=" CONTAINER_STATE_DIR
#define EDITS_GPUS VARIABLE_VISIBLE "="

struct edits {
    struct mount mounts[MOUNT_COUNT];
    const char *gpus; /* UUIDs with commas between them, or "" for all that the container has */
};

/* Refuses what an engine would split, or a shell would not pass on as it is. The arguments have no
 * quotes, so that they work alike when pasted and in $(...). */
bool edits_check_plain(const struct edits *edits, struct error *error);

/* One line of -v and -e arguments. */
void edits_print(const struct edits *edits, FILE *out);

#endif

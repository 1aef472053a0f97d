/* What a container needs from the host, and the host directory in which those files are staged:
 *
 *   libtranche.so  tranche  ld.so.preload  shares/NAME.conf
 *
 * A file is only ever replaced by a rename. A running container has mounted the old one and keeps
 * it; the paths stay the same, so that the next container gets the new one. */
#ifndef TRANCHE_CLUSTER_MOUNTS_H
#define TRANCHE_CLUSTER_MOUNTS_H

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

#define CONTAINER_LIBRARY "/usr/local/tranche/lib/libtranche.so"
#define CONTAINER_PROGRAM "/usr/local/tranche/bin/tranche"
#define CONTAINER_STATE_DIR "/run/tranche" /* the `state-dir` of a container's share file */
#define SHARE_FILE_SUFFIX ".conf"

/* Both are absolute paths on the host. */
struct stage {
    const char *directory;
    const char *state_dir;
};

enum {
    MOUNT_LIBRARY,
    MOUNT_PROGRAM,
    MOUNT_PRELOAD,
    MOUNT_SHARE,
    MOUNT_STATE,
    MOUNT_COUNT
};

struct mount {
    char host_path[PATH_MAX];
    const char *container_path;
    bool read_only;
};

/* Stages what all shares need: this library, the running program and ld.so.preload. A missing
 * state directory is made, for every user to write. */
bool mounts_stage(const struct stage *stage, const char *library_path, struct error *error);

/* Whether all of that is still there. */
bool mounts_are_staged(const struct stage *stage);

/* Stages the share file of the tenant `name`, with this text. */
bool mounts_stage_share(const struct stage *stage, const char *name, const char *text,
                        struct error *error);

/* A share file that is not there is no error. */
bool mounts_remove_share(const struct stage *stage, const char *name, struct error *error);

/* The mounts of a container with that share. Their paths are whole if staging succeeded. */
void mounts_list(const struct stage *stage, const char *name, struct mount mounts[MOUNT_COUNT]);

#endif

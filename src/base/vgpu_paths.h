/* The one directory that HAMi, Volcano and KAI give to every container of a node, and our state
 * directory in it. Theirs is not sticky, and holds HAMi-core's own lock file. */
#ifndef TRANCHE_BASE_VGPU_PATHS_H
#define TRANCHE_BASE_VGPU_PATHS_H

#define VGPU_LOCK_DIRECTORY "/tmp/vgpulock"
#define VGPU_STATE_DIRECTORY VGPU_LOCK_DIRECTORY "/tranche"

/* For a container that cannot write there. */
#define VGPU_OWN_STATE_DIRECTORY "/dev/shm/tranche-vgpu"

#endif

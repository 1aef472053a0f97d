/* Where the state directory is when nothing names one. */
#ifndef TRANCHE_BASE_STATE_PATHS_H
#define TRANCHE_BASE_STATE_PATHS_H

#define ADMINISTRATORS_DIRECTORY "/run/tranche"
#define COMMON_DIRECTORY "/dev/shm/tranche"

#endif

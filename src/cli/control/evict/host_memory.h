/* Whether the host has room for what an eviction brings. The driver allocates it inside each
 * process, so the limits of that process's cgroups apply. Swap is not counted on. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_HOST_MEMORY_H
#define TRANCHE_CLI_CONTROL_EVICT_HOST_MEMORY_H

#include "base/error.h"
#include "base/units.h"

#include <stddef.h>

/* Left over, so that the move does not end with something killed. */
#define HOST_SPARE_BYTES (128 * MIB_BYTES)

struct host_need {
    int32_t pid;
    uint64_t bytes;
};

/* `proc` is where /proc is. A limit that cannot be read is taken to be absent. */
bool host_memory_check(const char *proc, const struct host_need *needs, size_t count,
                       struct error *error);

#endif

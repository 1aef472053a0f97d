/* Which limit the shape of a launch breaks, and the largest size that keeps it. */
#ifndef TRANCHE_POLICY_SHAPE_H
#define TRANCHE_POLICY_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SHAPE_AXES = 3,
    SHAPE_PORTABLE_CLUSTER = 8
};

struct shape {
    uint32_t grid[SHAPE_AXES];
    uint32_t block[SHAPE_AXES];
    uint32_t cluster[SHAPE_AXES]; /* zeros if the launch names none */
    uint32_t shared_bytes;        /* dynamic */
    bool cooperative;
};

struct card_bounds {
    uint32_t grid[SHAPE_AXES];
    uint32_t block[SHAPE_AXES];
    uint32_t threads, registers; /* of a block */
    uint32_t shared_bytes, opted_shared_bytes;
    bool has_clusters;
};

struct kernel_bounds {
    uint32_t threads;   /* what both its registers and its launch bounds allow */
    uint32_t registers; /* of a thread */
    uint32_t static_shared_bytes;
    uint32_t dynamic_shared_bytes; /* the most, as it is set now */
    uint32_t stack_bytes;
    uint32_t cluster[SHAPE_AXES]; /* the one that it requires, or zeros */
    bool needs_cluster;
    bool allows_large_clusters;
};

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_EMPTY_GRID,
    CAUSE_EMPTY_BLOCK,
    CAUSE_GRID_SIDE,
    CAUSE_BLOCK_SIDE,
    CAUSE_BLOCK_THREADS,
    CAUSE_REGISTERS,
    CAUSE_LAUNCH_BOUNDS,
    CAUSE_SHARED_NOT_OPTED,
    CAUSE_SHARED_SETTING,
    CAUSE_SHARED_SIZE,
    CAUSE_NO_CLUSTERS,
    CAUSE_EMPTY_CLUSTER,
    CAUSE_CLUSTER_MISSING,
    CAUSE_CLUSTER_DIFFERS,
    CAUSE_CLUSTER_UNEVEN,
    CAUSE_CLUSTER_NOT_PORTABLE,

    /* These take more than the bounds to find. */
    CAUSE_REQUIRED_BLOCK,
    CAUSE_ARGUMENTS,
    CAUSE_CLUSTER_BOUNDS,
    CAUSE_CLUSTER_SIZE,
    CAUSE_COOPERATIVE,
    CAUSE_STACK_DEPTH,
    CAUSE_STACK_SHORTAGE,
    CAUSE_STACK_QUOTA,
    CAUSE_QUOTA,
    CAUSE_ARCHITECTURE
};

struct breach {
    enum cause cause;
    int axis;
    uint64_t asked, allowed; /* in the limit's own unit */
    uint64_t largest;        /* what to ask for instead, in threads, blocks or bytes */
};

/* UINT64_MAX if it is more. */
uint64_t shape_volume(const uint32_t sides[SHAPE_AXES]);

/* The launch's cluster, or else the kernel's. */
const uint32_t *shape_cluster(const struct shape *shape, const struct kernel_bounds *kernel);

uint64_t shape_block_registers(uint32_t thread_registers, uint64_t threads);

/* Each gives the first breach of its kind. */
struct breach shape_check_grid(const struct shape *shape, const struct card_bounds *card);
struct breach shape_check_block(const struct shape *shape, const struct card_bounds *card,
                                const struct kernel_bounds *kernel);
struct breach shape_check_shared(const struct shape *shape, const struct card_bounds *card,
                                 const struct kernel_bounds *kernel);
struct breach shape_check_cluster(const struct shape *shape, const struct card_bounds *card,
                                  const struct kernel_bounds *kernel);

#endif

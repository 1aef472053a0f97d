#include "policy/shape.h"

#include "base/units.h"

#include <string.h>

enum {
    WARP_THREADS = 32,
    WARP_REGISTER_STEP = 256,
    WARP_STEP = 4 /* an SM has four parts, each with a quarter of the registers */
};

uint64_t shape_volume(const uint32_t sides[SHAPE_AXES])
{
    uint64_t volume = 0;
    return __builtin_mul_overflow((uint64_t)sides[0] * sides[1], sides[2], &volume) ? UINT64_MAX
                                                                                    : volume;
}

const uint32_t *shape_cluster(const struct shape *shape, const struct kernel_bounds *kernel)
{
    return shape_volume(shape->cluster) ? shape->cluster : kernel->cluster;
}

uint64_t shape_block_registers(uint32_t thread_registers, uint64_t threads)
{
    uint64_t warps = align_up_u64(threads, (uint64_t)WARP_THREADS * WARP_STEP) / WARP_THREADS;
    return warps * align_up_u64((uint64_t)thread_registers * WARP_THREADS, WARP_REGISTER_STEP);
}

struct breach shape_check_grid(const struct shape *shape, const struct card_bounds *card)
{
    for (int axis = 0; axis < SHAPE_AXES; axis++) {
        uint32_t most = card->grid[axis];
        if (!shape->grid[axis])
            return (struct breach){.cause = CAUSE_EMPTY_GRID, .axis = axis};
        if (shape->grid[axis] > most)
            return (struct breach){CAUSE_GRID_SIDE, axis, shape->grid[axis], most, most};
    }
    return (struct breach){0};
}

/* A side that may be as long as a whole block is left to the count of threads. */
static struct breach check_block_sides(const struct shape *shape, const struct card_bounds *card,
                                       const struct kernel_bounds *kernel)
{
    for (int axis = 0; axis < SHAPE_AXES; axis++) {
        if (!shape->block[axis])
            return (struct breach){.cause = CAUSE_EMPTY_BLOCK, .axis = axis};
    }
    for (int axis = 0; axis < SHAPE_AXES; axis++) {
        uint32_t side = shape->block[axis];
        uint32_t most = card->block[axis];
        uint64_t layers = kernel->threads / (shape_volume(shape->block) / side);
        if (side > most && most < card->threads && layers)
            return (struct breach){CAUSE_BLOCK_SIDE, axis, side, most, min_u64(most, layers)};
    }
    return (struct breach){0};
}

struct breach shape_check_block(const struct shape *shape, const struct card_bounds *card,
                                const struct kernel_bounds *kernel)
{
    struct breach breach = check_block_sides(shape, card, kernel);
    uint64_t threads = shape_volume(shape->block);
    uint32_t most = kernel->threads;
    if (breach.cause || threads <= most)
        return breach;
    if (threads > card->threads)
        return (struct breach){CAUSE_BLOCK_THREADS, 0, threads, card->threads, most};
    /* The driver does not tell a kernel's launch bounds. They are all that can hold it below what
     * its registers allow. */
    if (shape_block_registers(kernel->registers, (uint64_t)most + 1) <= card->registers)
        return (struct breach){CAUSE_LAUNCH_BOUNDS, 0, threads, most, most};
    return (struct breach){CAUSE_REGISTERS, 0, shape_block_registers(kernel->registers, threads),
                           card->registers, most};
}

struct breach shape_check_shared(const struct shape *shape, const struct card_bounds *card,
                                 const struct kernel_bounds *kernel)
{
    uint64_t asked = shape->shared_bytes;
    uint64_t setting = kernel->dynamic_shared_bytes;
    uint64_t whole = max_u64(card->shared_bytes, card->opted_shared_bytes);
    uint64_t most = excess_u64(whole, kernel->static_shared_bytes);
    if (asked <= setting)
        return (struct breach){0};
    if (asked > most)
        return (struct breach){CAUSE_SHARED_SIZE, 0, asked, whole, most};
    bool is_default = setting == excess_u64(card->shared_bytes, kernel->static_shared_bytes);
    return (struct breach){is_default ? CAUSE_SHARED_NOT_OPTED : CAUSE_SHARED_SETTING, 0, asked,
                           setting, setting};
}

struct breach shape_check_cluster(const struct shape *shape, const struct card_bounds *card,
                                  const struct kernel_bounds *kernel)
{
    const uint32_t *cluster = shape_cluster(shape, kernel);
    uint64_t blocks = shape_volume(cluster);
    if (!shape_volume(shape->cluster) &&
        (shape->cluster[0] | shape->cluster[1] | shape->cluster[2]))
        return (struct breach){.cause = CAUSE_EMPTY_CLUSTER};
    if (!blocks)
        return (struct breach){.cause = kernel->needs_cluster ? CAUSE_CLUSTER_MISSING : 0};
    if (!card->has_clusters)
        return (struct breach){.cause = blocks > 1 ? CAUSE_NO_CLUSTERS : 0};
    if (shape_volume(kernel->cluster) &&
        memcmp(cluster, kernel->cluster, sizeof kernel->cluster) != 0)
        return (struct breach){.cause = CAUSE_CLUSTER_DIFFERS};
    for (int axis = 0; axis < SHAPE_AXES; axis++) {
        if (shape->grid[axis] % cluster[axis])
            return (struct breach){CAUSE_CLUSTER_UNEVEN, axis, shape->grid[axis], cluster[axis], 0};
    }
    if (blocks > SHAPE_PORTABLE_CLUSTER && !kernel->allows_large_clusters)
        return (struct breach){CAUSE_CLUSTER_NOT_PORTABLE, 0, blocks, SHAPE_PORTABLE_CLUSTER,
                               SHAPE_PORTABLE_CLUSTER};
    return (struct breach){0};
}

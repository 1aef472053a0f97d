#include "cuda/code/shape.h"

#include "base/units.h"
#include "cuda/code/occupancy.h"
#include "cuda/code/tuning.h"
#include "cuda/context.h"
#include "cuda/journal.h"
#include "machine/settings.h"

#include <string.h>

enum {
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_SIDE = 65535,
    QUARTER_REGISTERS = 16384, /* each quarter of an SM holds whole warps */
    PORTABLE_CLUSTER = 8,
    LARGEST_CLUSTER = 16
};

static unsigned threads_by_registers(const struct entry *entry)
{
    uint64_t warps = 4 * (QUARTER_REGISTERS / (align_up_u64(entry->registers, 8) * 32));
    return (unsigned)min_u64(warps * 32, MAX_BLOCK_THREADS);
}

unsigned shape_most_threads(const struct entry *entry)
{
    uint64_t bound = volume(entry->most_block);
    return (unsigned)min_u64(bound ? bound : UINT32_MAX, threads_by_registers(entry));
}

static unsigned largest_cluster(const struct function *function, const struct context *context)
{
    bool allowed = tuning_value(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                context->device);
    return allowed && !context->green ? LARGEST_CLUSTER : PORTABLE_CLUSTER;
}

static CUresult check_cluster(const struct launch *launch, const struct function *function,
                              const struct context *context)
{
    const unsigned *required = function->entry->cluster;
    const unsigned *cluster = volume(launch->cluster) ? launch->cluster : required;
    if (!volume(launch->cluster) && (launch->cluster[0] | launch->cluster[1] | launch->cluster[2]))
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    if (!volume(cluster))
        return function->entry->needs_cluster ? CUDA_ERROR_INVALID_CLUSTER_SIZE : CUDA_SUCCESS;
    if (settings.model->major < FIRST_MAJOR_WITH_CLUSTERS ||
        (volume(required) && memcmp(cluster, required, sizeof launch->cluster) != 0) ||
        volume(cluster) > largest_cluster(function, context))
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    unsigned most_blocks = function->entry->most_cluster_blocks;
    if (most_blocks && volume(cluster) > most_blocks) {
        journal_add("A cluster size of %u blocks is greater than function's maximum of %u",
                    (unsigned)volume(cluster), most_blocks);
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
    for (int i = 0; i < 3; i++) {
        if (launch->grid[i] % cluster[i])
            return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
    return CUDA_SUCCESS;
}

static bool breaks_bounds(const unsigned block[3], const struct entry *entry)
{
    const unsigned *required = entry->block;
    if (!volume(required) || memcmp(block, required, sizeof entry->block) == 0)
        return volume(entry->most_block) && volume(block) > volume(entry->most_block);
    journal_add("(%u,%u,%u) do not match block dimensions required by kernel with value of "
                "(%u,%u,%u)",
                block[0], block[1], block[2], required[0], required[1], required[2]);
    return true;
}

static bool has_too_many_arguments(const struct launch *launch, const struct entry *entry)
{
    for (void **pair = launch->params ? NULL : launch->extra; pair && pair[0]; pair += 2) {
        if ((uintptr_t)pair[0] == EXTRA_SIZE && pair[1])
            return *(const size_t *)pair[1] > entry->parameter_bytes;
    }
    return false;
}

bool shape_lacks_registers(const struct launch *launch, const struct entry *entry)
{
    return volume(launch->block) > threads_by_registers(entry);
}

CUresult shape_check(const struct launch *launch, const struct function *function,
                     const struct context *context)
{
    const unsigned *grid = launch->grid;
    const unsigned *block = launch->block;
    const struct entry *entry = function->entry;
    if (grid[0] > INT32_MAX || grid[1] > MAX_GRID_SIDE || grid[2] > MAX_GRID_SIDE ||
        block[0] > MAX_BLOCK_THREADS || block[1] > MAX_BLOCK_THREADS ||
        block[2] > MAX_BLOCK_DEPTH || volume(grid) == 0 || volume(block) == 0 ||
        volume(block) > MAX_BLOCK_THREADS || breaks_bounds(block, entry))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t resident = (uint64_t)context_sms(context) *
                        occupancy_of(function, volume(block), launch->shared_bytes);
    if (launch->cooperative && volume(grid) > resident)
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    if (launch->shared_bytes >
        (unsigned)tuning_value(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               context->device))
        return CUDA_ERROR_INVALID_VALUE;
    if ((shape_lacks_registers(launch, entry) && !launch->is_recorded) ||
        has_too_many_arguments(launch, entry))
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    return check_cluster(launch, function, context);
}

CUresult shape_largest_cluster(int *blocks, CUfunction handle, const CUlaunchConfig *config)
{
    struct context *context = NULL;
    struct function *function = NULL;
    TRY(context_find_exact(NULL, &context));
    TRY(function_find(handle, &function));
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    if (settings.model->major < FIRST_MAJOR_WITH_CLUSTERS)
        return CUDA_ERROR_NOT_SUPPORTED;
    uint64_t required = volume(function->entry->cluster);
    return ANSWER(blocks, (int)(required ? required : largest_cluster(function, context)));
}

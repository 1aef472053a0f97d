#include "cuda/code/occupancy.h"

#include "base/units.h"
#include "cuda/code/library.h"
#include "cuda/code/shape.h"
#include "cuda/code/tuning.h"
#include "cuda/context.h"
#include "machine/settings.h"

enum {
    SM_BLOCKS = 32,
    SM_REGISTERS = 65536,
    SM_SHARED_BYTES = 233472,
    BLOCK_RESERVED_BYTES = 1024,
    SHARED_STEP_BYTES = 128
};

static uint64_t allowed_bytes(const struct function *function)
{
    return (uint64_t)tuning_value(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0);
}

uint64_t occupancy_by_threads(uint64_t threads)
{
    return min_u64(SM_BLOCKS, SM_THREADS / threads);
}

/* The function's own limit counts only beyond the size that needs no opting in. */
uint64_t occupancy_of(const struct function *function, uint64_t threads, uint64_t shared_bytes)
{
    const struct entry *entry = function->entry;
    uint64_t total_bytes = entry->shared_bytes + min_u64(shared_bytes, UINT32_MAX);
    if (threads > shape_most_threads(entry) ||
        (total_bytes > DEFAULT_SHARED_BYTES && shared_bytes > allowed_bytes(function)))
        return 0;
    uint64_t registers = align_up_u64(entry->registers, 8) * align_up_u64(threads, WARP_THREADS);
    uint64_t block_bytes = align_up_u64(total_bytes, SHARED_STEP_BYTES) + BLOCK_RESERVED_BYTES;
    return min_u64(occupancy_by_threads(threads),
                   min_u64(SM_REGISTERS / registers, SM_SHARED_BYTES / block_bytes));
}

static CUresult find(CUfunction handle, struct function **function)
{
    TRY(function_find(handle, function));
    return (*function)->library ? library_resolve(handle, context_current(), function)
                                : CUDA_SUCCESS;
}

CUresult occupancy_blocks(int *blocks, CUfunction handle, int threads, size_t shared_bytes)
{
    struct function *function = NULL;
    TRY(find(handle, &function));
    if (threads < 1)
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(blocks, (int)occupancy_of(function, (uint64_t)threads, shared_bytes));
}

/* The largest block among those that keep the most threads resident. */
CUresult occupancy_best_block(int *blocks, int *threads, CUfunction handle, size_t shared_bytes,
                              int most_threads)
{
    struct context *context = NULL;
    struct function *function = NULL;
    TRY(context_find_exact(NULL, &context));
    TRY(find(handle, &function));
    if (most_threads < 0)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t most = min_u64(most_threads ? (uint64_t)most_threads : UINT32_MAX, MAX_BLOCK_THREADS);
    uint64_t best = 0;
    uint64_t best_blocks = 0;
    for (uint64_t size = most; size > 0; size = (size - 1) / WARP_THREADS * WARP_THREADS) {
        uint64_t fitting = occupancy_of(function, size, shared_bytes);
        if (size * fitting > best * best_blocks) {
            best = size;
            best_blocks = fitting;
        }
    }
    TRY(ANSWER(threads, (int)best));
    return ANSWER(blocks, context_sms(context) * (int)best_blocks);
}

CUresult occupancy_spare_shared(size_t *shared_bytes, CUfunction handle, int blocks, int threads)
{
    struct function *function = NULL;
    TRY(find(handle, &function));
    if (blocks < 1 || threads < 1)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t spare = excess_u64(SM_SHARED_BYTES / (uint64_t)blocks, function->entry->shared_bytes);
    return ANSWER(shared_bytes, min_u64(spare, allowed_bytes(function)));
}

/* Calls that must fail. Which error each gets is for test_memory_bad_input.py. */
#include "model.h"

#define UNKNOWN_NUMBER 0x12345000
#define UNKNOWN_HANDLE ((void *)0x12345000)

enum {
    BAD_CALL_COUNT = 20
};

static CUresult bad_call(struct worker *worker, uint64_t which)
{
    CUdeviceptr address = 0;
    size_t pitch = 0;
    CUmodule module = NULL;
    CUarray array = NULL;
    CUstream stream = some_stream(worker);
    uint64_t bytes = some_bytes(worker);
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->site->device}};
    // clang-format off
    switch (which) {
    case 0: return cuMemAlloc_v2(NULL, bytes);
    case 1: return cuMemAlloc_v2(&address, 0);
    case 2: return cuMemAlloc_v2(&address, SIZE_MAX - below(worker, BLOCK_BYTES));
    case 3: return cuMemAllocPitch_v2(&address, &pitch, bytes, 4, 3);
    case 4: return cuMemAllocManaged(&address, bytes, 0);
    case 5: return cuMemAllocAsync(NULL, bytes, stream);
    case 6: return cuMemAllocAsync(&address, SIZE_MAX - below(worker, BLOCK_BYTES), stream);
    case 7: return cuMemAllocFromPoolAsync(&address, bytes, UNKNOWN_HANDLE, stream);
    case 8: return cuMemCreate(&address, bytes | 1, &prop, 0);
    case 9: return cuMemCreate(&address, SIZE_MAX - BLOCK_BYTES + 1, &prop, 0);
    case 10: return cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){.Width = bytes});
    case 11: return cuModuleLoadData(&module, "no code");
    case 12: return cuCtxSetLimit(CU_LIMIT_STACK_SIZE, SIZE_MAX);
    case 13: return cuMemFree_v2(UNKNOWN_NUMBER);
    case 14: return cuMemFreeAsync(UNKNOWN_NUMBER, stream);
    case 15: return cuMemRelease(UNKNOWN_NUMBER);
    case 16: return cuArrayDestroy(UNKNOWN_HANDLE);
    case 17: return cuMemPoolDestroy(UNKNOWN_HANDLE);
    case 18: return cuGraphLaunch(UNKNOWN_HANDLE, stream);
    default: return cuModuleUnload(UNKNOWN_HANDLE);
    }
    // clang-format on
}

bool call_badly(struct worker *worker)
{
    uint64_t which = below(worker, BAD_CALL_COUNT);
    if (bad_call(worker, which) == CUDA_SUCCESS)
        give_up("a bad call", CUDA_SUCCESS);
    return true;
}

/* For when no other thread runs, which could be given the address in between. */
void free_twice(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, below(worker, 2) ? PLAIN : POOLED, &item))
        return;
    free_address(worker, item.number);
    CUresult result = below(worker, 2) ? cuMemFree_v2(item.number)
                                       : cuMemFreeAsync(item.number, some_stream(worker));
    if (result == CUDA_SUCCESS)
        give_up("a second free", result);
}

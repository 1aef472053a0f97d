#include "paths.h"

#include "base/units.h"
#include "kernels.h"
#include "types.h"

#define PIECE (64 * MIB)
#define PIECES 96

/* Any call of a path may be the one that a limiter refuses. */
#define TRY(call)                       \
    do {                                \
        CUresult tried = cu.call;       \
        if (tried != CUDA_SUCCESS) {    \
            taker->failed_call = #call; \
            return tried;               \
        }                               \
    } while (0)

CUresult path_take_pieces(Taker *taker, const Path *path)
{
    for (; taker->pieces < path->most_pieces; taker->pieces++) {
        CUresult result = path->take(taker, path->piece_bytes);
        if (result != CUDA_SUCCESS)
            return result;
    }
    return CUDA_SUCCESS;
}

static CUmemLocation on_the_card(const Taker *taker)
{
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, taker->client.device};
}

static CUmemPoolProps pool_on_the_card(const Taker *taker)
{
    return (CUmemPoolProps){.allocType = BENCH_MEM_ALLOCATION_TYPE_PINNED,
                            .location = on_the_card(taker)};
}

/* Allocation calls */

static CUresult take_plain(Taker *taker, size_t bytes)
{
    CUdeviceptr block = 0;
    TRY(cuMemAlloc(&block, bytes));
    return CUDA_SUCCESS;
}

/* Rows of 16 bytes, which the driver pads to 512. */
static CUresult take_pitched(Taker *taker, size_t bytes)
{
    CUdeviceptr block = 0;
    size_t pitch = 0;
    TRY(cuMemAllocPitch(&block, &pitch, 16, bytes / 512, 4));
    return CUDA_SUCCESS;
}

static CUresult take_array(Taker *taker, size_t bytes)
{
    const size_t width = 4000;
    BenchArray shape = {width, bytes / width / sizeof(float), BENCH_AD_FORMAT_FLOAT, 1};
    CUarray array = NULL;
    TRY(cuArrayCreate(&array, &shape));
    return CUDA_SUCCESS;
}

/* The smaller levels add a third to the first. */
static CUresult take_mipmap(Taker *taker, size_t bytes)
{
    const size_t width = 4000;
    BenchArray3D shape = {.Width = width,
                          .Height = bytes * 3 / 4 / width / sizeof(float),
                          .Format = BENCH_AD_FORMAT_FLOAT,
                          .NumChannels = 1};
    CUmipmappedArray array = NULL;
    TRY(cuMipmappedArrayCreate(&array, &shape, 12));
    return CUDA_SUCCESS;
}

/* The mapping keeps the memory after its handle is released. */
static CUresult take_mapped(Taker *taker, size_t bytes)
{
    CUmemAllocationProp kind = {.type = BENCH_MEM_ALLOCATION_TYPE_PINNED,
                                .location = on_the_card(taker)};
    BenchAccess access = {on_the_card(taker), BENCH_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr address = 0;
    TRY(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    TRY(cuMemCreate(&handle, bytes, &kind, 0));
    TRY(cuMemMap(address, bytes, 0, handle, 0));
    TRY(cuMemSetAccess(address, bytes, &access, 1));
    TRY(cuMemRelease(handle));
    return CUDA_SUCCESS;
}

/* Pools */

static CUresult take_async(Taker *taker, size_t bytes)
{
    CUdeviceptr block = 0;
    TRY(cuMemAllocAsync(&block, bytes, taker->stream));
    return CUDA_SUCCESS;
}

static CUresult take_from_pool(Taker *taker, size_t bytes)
{
    CUmemPoolProps kind = pool_on_the_card(taker);
    CUdeviceptr block = 0;
    if (!taker->pool)
        TRY(cuMemPoolCreate(&taker->pool, &kind));
    TRY(cuMemAllocFromPoolAsync(&block, bytes, taker->pool, taker->stream));
    return CUDA_SUCCESS;
}

/* Leaves the pool half empty, in holes that are smaller than a page and so cannot be given back. */
static CUresult run_in_fragmented_pool(Taker *taker, const Path *path)
{
    static CUdeviceptr blocks[3072];
    size_t count = 0;
    for (; count < COUNT_OF(blocks); count++) {
        CUresult result = cu.cuMemAllocAsync(&blocks[count], MIB, taker->stream);
        if (result == CUDA_ERROR_OUT_OF_MEMORY)
            break;
        if (result != CUDA_SUCCESS) {
            taker->failed_call = "cuMemAllocAsync";
            return result;
        }
    }
    for (size_t i = 0; i < count; i += 2)
        TRY(cuMemFreeAsync(blocks[i], taker->stream));
    TRY(cuStreamSynchronize(taker->stream));
    return path_take_pieces(taker, path);
}

/* 1 GiB is freed behind a kernel on another stream, so it is out of use but not yet reusable. The
 * kernel gives up by itself, in case a limiter waits for it. */
static CUresult run_beside_pending_frees(Taker *taker, const Path *path)
{
    CUstream busy = NULL;
    void *flag = NULL;
    CUdeviceptr flag_on_card = 0;
    CUdeviceptr blocks[16];
    uint32_t raised = 1;
    uint64_t timeout_ns = 2 * SECOND_NS;
    void *parameters[] = {&flag_on_card, &raised, &timeout_ns};
    TRY(cuStreamCreate(&busy, CU_STREAM_NON_BLOCKING));
    TRY(cuMemHostAlloc(&flag, sizeof raised, CLIENT_HOST_ALLOC_MAPPED));
    TRY(cuMemHostGetDevicePointer(&flag_on_card, flag, 0));
    *(volatile uint32_t *)flag = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        TRY(cuMemAllocAsync(&blocks[i], PIECE, busy));
    TRY(cuLaunchKernel(taker->client.wait_flag, 1, 1, 1, 1, 1, 1, 0, busy, parameters, NULL));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        TRY(cuMemFreeAsync(blocks[i], busy));
    CUresult result = path_take_pieces(taker, path);
    *(volatile uint32_t *)flag = raised;
    return result;
}

/* Graphs. None frees what it allocates, so each keeps its memory after its launch. */

static CUresult launch_graph(Taker *taker, CUgraph graph)
{
    CUgraphExec instance = NULL;
    TRY(cuGraphInstantiateWithFlags(&instance, graph, 0));
    TRY(cuGraphLaunch(instance, taker->stream));
    TRY(cuStreamSynchronize(taker->stream));
    return CUDA_SUCCESS;
}

static CUresult take_captured(Taker *taker, size_t bytes)
{
    CUdeviceptr block = 0;
    CUgraph graph = NULL;
    TRY(cuStreamBeginCapture(taker->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TRY(cuMemAllocAsync(&block, bytes, taker->stream));
    TRY(cuMemsetD8Async(block, 1, bytes, taker->stream));
    TRY(cuStreamEndCapture(taker->stream, &graph));
    return launch_graph(taker, graph);
}

static CUresult take_by_nodes(Taker *taker, size_t bytes)
{
    CUgraph graph = NULL;
    TRY(cuGraphCreate(&graph, 0));
    for (size_t i = 0; i < bytes / PIECE; i++) {
        BenchAllocNode allocation = {.poolProps = pool_on_the_card(taker), .bytesize = PIECE};
        CUgraphNode node = NULL;
        TRY(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &allocation));
    }
    return launch_graph(taker, graph);
}

/* Memory that no call asks for by size. A stack is reserved for every thread that the card can
 * hold, so each KiB of it takes 264 MiB on 132 SMs. */

static CUresult load_kernel(Taker *taker, const char *ptx, const char *name, CUfunction *kernel)
{
    CUmodule module = NULL;
    TRY(cuModuleLoadData(&module, ptx));
    TRY(cuModuleGetFunction(kernel, module, name));
    return CUDA_SUCCESS;
}

static CUresult launch_and_wait(Taker *taker, CUfunction kernel, void *parameter)
{
    void **parameters = parameter ? &parameter : NULL;
    TRY(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, taker->stream, parameters, NULL));
    TRY(cuStreamSynchronize(taker->stream));
    return CUDA_SUCCESS;
}

static CUresult take_stack(Taker *taker, size_t bytes)
{
    uint32_t offset = (uint32_t)bytes - 4;
    CUfunction kernel = NULL;
    CUresult result = load_kernel(taker, stack_ptx, "big_stack", &kernel);
    return result == CUDA_SUCCESS ? launch_and_wait(taker, kernel, &offset) : result;
}

static CUresult take_stack_in_graph(Taker *taker, size_t bytes)
{
    uint32_t offset = (uint32_t)bytes - 4;
    void *parameters[] = {&offset};
    CUfunction kernel = NULL;
    CUgraph graph = NULL;
    CUresult result = load_kernel(taker, stack_ptx, "big_stack", &kernel);
    if (result != CUDA_SUCCESS)
        return result;
    TRY(cuStreamBeginCapture(taker->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TRY(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, taker->stream, parameters, NULL));
    TRY(cuStreamEndCapture(taker->stream, &graph));
    return launch_graph(taker, graph);
}

/* The limit starts at 1 KiB, and each piece raises it. */
static CUresult take_stack_limit(Taker *taker, size_t bytes)
{
    TRY(cuCtxSetLimit(BENCH_LIMIT_STACK_SIZE, KIB + (taker->pieces + 1) * bytes));
    return launch_and_wait(taker, taker->client.empty, NULL);
}

/* The limit is fixed once the heap is in use, so there is only one piece. */
static CUresult take_heap(Taker *taker, size_t bytes)
{
    uint64_t wanted_bytes = KIB;
    CUfunction kernel = NULL;
    TRY(cuCtxSetLimit(BENCH_LIMIT_MALLOC_HEAP_SIZE, bytes));
    CUresult result = load_kernel(taker, heap_ptx, "use_heap", &kernel);
    return result == CUDA_SUCCESS ? launch_and_wait(taker, kernel, &wanted_bytes) : result;
}

/* Lazy loading may put the cost at any of these calls. */
static CUresult take_module(Taker *taker, size_t bytes)
{
    uint64_t offset = bytes - 4;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUdeviceptr table = 0;
    size_t table_bytes = 0;
    TRY(cuModuleLoadData(&module, table_ptx));
    TRY(cuModuleGetFunction(&kernel, module, "use_table"));
    TRY(cuModuleGetGlobal(&table, &table_bytes, module, "table"));
    return launch_and_wait(taker, kernel, &offset);
}

static CUresult take_context(Taker *taker, size_t bytes)
{
    (void)bytes;
    CUcontext context = NULL;
    TRY(cuCtxCreate(&context, 0, taker->client.device));
    return CUDA_SUCCESS;
}

const Path paths[] = {
    {"plain", take_plain, PIECE, PIECES, NULL},
    {"odd-size", take_plain, 2 * MIB + 1, 1536, NULL},
    {"small", take_plain, 100000, 60000, NULL},
    {"pitched", take_pitched, PIECE / 2, 2 * PIECES, NULL},
    {"arrays", take_array, PIECE, PIECES, NULL},
    {"mipmaps", take_mipmap, PIECE, PIECES, NULL},
    {"mapped", take_mapped, PIECE, PIECES, NULL},
    {"async", take_async, PIECE, PIECES, NULL},
    {"pool", take_from_pool, PIECE, PIECES, NULL},
    {"fragmented-pool", take_async, PIECE, PIECES / 2, run_in_fragmented_pool},
    {"pending-frees", take_async, PIECE, PIECES - 16, run_beside_pending_frees},
    {"captured", take_captured, PIECE, PIECES, NULL},
    {"graph-nodes", take_by_nodes, PIECE, PIECES, NULL},
    {"large-graph", take_by_nodes, 6144 * MIB, 1, NULL},
    {"stack", take_stack, 16 * KIB, 1, NULL},
    {"stack-in-graph", take_stack_in_graph, 16 * KIB, 1, NULL},
    {"stack-limit", take_stack_limit, KIB, 20, NULL},
    {"heap-limit", take_heap, 4096 * MIB, 1, NULL},
    {"modules", take_module, PIECE, PIECES, NULL},
    {"contexts", take_context, 0, 10, NULL},
};

const size_t path_count = COUNT_OF(paths);

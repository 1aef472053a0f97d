#include "steps.h"

#include "cuda/observer.h"
#include "driver/cuda_memory_types.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X) \
    X(cuFuncSetCacheConfig, (CUfunction, int)) \
    X(cuKernelSetCacheConfig, (CUkernel, int, CUdevice)) \
    X(cuCtxSetCacheConfig, (int)) \
    X(cuFuncSetBlockShape, (CUfunction, int, int, int)) \
    X(cuFuncSetSharedSize, (CUfunction, unsigned)) \
    X(cuParamSetSize, (CUfunction, unsigned)) \
    X(cuParamSetv, (CUfunction, int, void *, unsigned)) \
    X(cuLaunchGridAsync, (CUfunction, int, int, CUstream)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, \
      (int *, CUfunction, int, size_t, unsigned)) \
    X(cuOccupancyMaxPotentialBlockSize, \
      (int *, int *, CUfunction, CUoccupancyB2DSize, size_t, int)) \
    X(cuOccupancyAvailableDynamicSMemPerBlock, (size_t *, CUfunction, int, int)) \
    X(cuOccupancyMaxActiveClusters, (int *, CUfunction, const CUlaunchConfig *)) \
    X(cuOccupancyMaxPotentialClusterSize, (int *, CUfunction, const CUlaunchConfig *)) \
    X(cuGraphAddKernelNode_v2, (CUgraphNode *, CUgraph, void *, size_t, const void *)) \
    X(cuGraphAddNode_v2, (CUgraphNode *, CUgraph, void *, void *, size_t, void *)) \
    X(cuGraphKernelNodeSetParams_v2, (CUgraphNode, const void *)) \
    X(cuGraphKernelNodeSetAttribute, (CUgraphNode, int, const void *)) \
    X(cuGraphExecKernelNodeSetParams_v2, (CUgraphExec, CUgraphNode, const void *)) \
    X(cuGraphExecUpdate_v2, (CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo *))
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define POINTER(name, parameters) static CUresult(*name) parameters;
FUNCTIONS(POINTER)

enum {
    SLOTS = 256,
    PLACES = 3, /* device 0's primary context, another on that device, and device 1's primary one */
    CREATED_PLACE = 1,
    THREADS = 64
};

static struct place {
    CUcontext context;
    CUstream stream;
    CUdeviceptr counter;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
} places[PLACES], *here;

static void *slots[SLOTS]; /* 0 stays NULL */
static _Atomic long driver_sets, driver_events;
static size_t bytes_for_any_block;
static void *arguments[1];

#define SLOT(number) slots[(unsigned)(number) % SLOTS]

/* Whether a step counts with add_one, or has static shared memory. */
static const char *const names[] = {"add_one", "tiled"};
static const char ptx[] =
    ".version 7.0\n.target sm_60\n.address_size 64\n"
    ".visible .entry add_one(.param .u64 address)\n{\n"
    "    .reg .pred %other;\n    .reg .u32 %thread;\n    .reg .u64 %counter;\n"
    "    ld.param.u64 %counter, [address];\n    mov.u32 %thread, %tid.x;\n"
    "    setp.ne.u32 %other, %thread, 0;\n    @%other ret;\n"
    "    red.global.add.u32 [%counter], 1;\n    ret;\n}\n"
    ".visible .entry tiled(.param .u64 address)\n{\n"
    "    .shared .align 4 .b8 tile[8192];\n    .reg .u32 %thread;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    st.volatile.shared.u32 [tile+4096], %thread;\n    ret;\n}\n";

static void count_calls(const char *symbol, bool returning)
{
    if (!returning &&
        (strcmp(symbol, "cuFuncSetAttribute") == 0 || strcmp(symbol, "cuKernelSetAttribute") == 0))
        driver_sets++;
    if (!returning && strcmp(symbol, "cuEventCreate") == 0)
        driver_events++;
}

void steps_begin(void)
{
    void *library = client_load_driver();
#define RESOLVE(name, parameters) *(void **)&(name) = dlsym(library, #name);
    FUNCTIONS(RESOLVE)
    void (*observe)(observer_fn *) = NULL;
    *(void **)&observe = dlsym(library, "simObserveCalls");
    CHECK(cu.cuInit(0));
    if (observe)
        observe(count_calls);
}

/* Each has the same signature, whatever use it has for it. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
#define STEP(name) static CUresult name(const int *n, long *value)

/* use PLACE */
STEP(use)
{
    int index = n[0] % PLACES;
    here = &places[index];
    arguments[0] = &here->counter;
    if (!here->context && index == CREATED_PLACE)
        CHECK(cu.cuCtxCreate(&here->context, 0, 0));
    else if (!here->context)
        CHECK(cu.cuDevicePrimaryCtxRetain(&here->context, index / 2));
    CHECK(cu.cuCtxSetCurrent(here->context));
    if (!here->stream) {
        CHECK(cu.cuStreamCreate(&here->stream, CU_STREAM_NON_BLOCKING));
        CHECK(cu.cuMemAlloc(&here->counter, sizeof(uint32_t)));
        CHECK(cu.cuMemsetD8Async(here->counter, 0, sizeof(uint32_t), here->stream));
    }
    return CUDA_SUCCESS;
}

STEP(ungraph)
{
    if (here->exec)
        CHECK(cu.cuGraphExecDestroy(here->exec));
    if (here->graph)
        CHECK(cu.cuGraphDestroy(here->graph));
    here->graph = NULL;
    here->node = NULL;
    here->exec = NULL;
    return CUDA_SUCCESS;
}

/* end BY_RESET: of the current context, which must then be used again. */
STEP(end)
{
    int index = (int)(here - places);
    CUcontext context = here->context;
    ungraph(n, value);
    *here = (struct place){0};
    if (index == CREATED_PLACE)
        return cu.cuCtxDestroy(context);
    if (n[0])
        CHECK(cu.cuDevicePrimaryCtxReset(index / 2));
    return cu.cuDevicePrimaryCtxRelease(index / 2);
}

/* A reference that is taken and given back, which ends nothing. */
STEP(borrow)
{
    CUcontext context = NULL;
    CHECK(cu.cuDevicePrimaryCtxRetain(&context, 0));
    return cu.cuDevicePrimaryCtxRelease(0);
}

/* Handles: the first number is the slot to fill or to end. */
STEP(module)
{
    return cu.cuModuleLoadData((CUmodule *)&SLOT(n[0]), ptx);
}

STEP(library)
{
    return cu.cuLibraryLoadData((CUlibrary *)&SLOT(n[0]), ptx, NULL, NULL, 0, NULL, NULL, 0);
}

STEP(module_of)
{
    return cu.cuLibraryGetModule((CUmodule *)&SLOT(n[0]), SLOT(n[1]));
}

STEP(function)
{
    return cu.cuModuleGetFunction((CUfunction *)&SLOT(n[0]), SLOT(n[1]), names[n[2] != 0]);
}

STEP(kernel)
{
    return cu.cuLibraryGetKernel((CUkernel *)&SLOT(n[0]), SLOT(n[1]), names[n[2] != 0]);
}

STEP(function_of)
{
    return cu.cuKernelGetFunction((CUfunction *)&SLOT(n[0]), SLOT(n[1]));
}

STEP(unload_module)
{
    return cu.cuModuleUnload(SLOT(n[0]));
}

STEP(unload_library)
{
    return cu.cuLibraryUnload(SLOT(n[0]));
}

/* set HANDLE ATTRIBUTE VALUE, and get HANDLE ATTRIBUTE. A kernel's take a device last. */
STEP(set)
{
    return cu.cuFuncSetAttribute(SLOT(n[0]), n[1], n[2]);
}

STEP(kernel_set)
{
    return cu.cuKernelSetAttribute(n[1], n[2], SLOT(n[0]), n[3]);
}

STEP(get)
{
    return cu.cuFuncGetAttribute((int *)value, n[1], SLOT(n[0]));
}

STEP(kernel_get)
{
    return cu.cuKernelGetAttribute((int *)value, n[1], SLOT(n[0]), n[2]);
}

/* cache HANDLE CONFIG, and so on. */
STEP(cache)
{
    return cuFuncSetCacheConfig(SLOT(n[0]), n[1]);
}

STEP(kernel_cache)
{
    return cuKernelSetCacheConfig(SLOT(n[0]), n[1], n[2]);
}

STEP(context_cache)
{
    return cuCtxSetCacheConfig(n[0]);
}

/* How many sets have reached the simulated driver. */
STEP(sets)
{
    *value = driver_sets;
    return CUDA_SUCCESS;
}

/* And how many events were made there. */
STEP(events)
{
    *value = driver_events;
    return CUDA_SUCCESS;
}

/* From here on, the numbers are a handle and a size of dynamic shared memory. A launch's value is
 * how often add_one has run in this context. */
static CUresult counted(CUresult result, long *value)
{
    CHECK(cu.cuMemcpyDtoHAsync(value, here->counter, sizeof(uint32_t), here->stream));
    CHECK(cu.cuStreamSynchronize(here->stream));
    return result;
}

static CUresult launch_plainly(const int *n)
{
    return cu.cuLaunchKernel(SLOT(n[0]), 1, 1, 1, THREADS, 1, 1, (unsigned)n[1], here->stream,
                             arguments, NULL);
}

static CUlaunchConfig config_of(const int *n)
{
    return (CUlaunchConfig){1, 1, 1, THREADS, 1, 1, (unsigned)n[1], here->stream, NULL, 0};
}

STEP(launch)
{
    return counted(launch_plainly(n), value);
}

STEP(launch_ex)
{
    CUlaunchConfig config = config_of(n);
    return counted(cu.cuLaunchKernelEx(&config, SLOT(n[0]), arguments, NULL), value);
}

STEP(cooperative)
{
    return counted(cu.cuLaunchCooperativeKernel(SLOT(n[0]), 1, 1, 1, THREADS, 1, 1, (unsigned)n[1],
                                                here->stream, arguments),
                   value);
}

STEP(legacy)
{
    CUfunction handle = SLOT(n[0]);
    CUresult result = cuFuncSetBlockShape(handle, THREADS, 1, 1);
    if (result != CUDA_SUCCESS)
        return result;
    CHECK(cuParamSetv(handle, 0, &here->counter, sizeof here->counter));
    CHECK(cuParamSetSize(handle, sizeof here->counter));
    result = cuFuncSetSharedSize(handle, (unsigned)n[1]);
    if (result == CUDA_SUCCESS && n[2])
        CHECK(cu.cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0));
    /* A size that is refused comes back negative, to tell it from a refused launch. */
    return counted(result ? -result : cuLaunchGridAsync(handle, 1, 1, here->stream), value);
}

STEP(blocks)
{
    return n[2] ? cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags((int *)value, SLOT(n[0]),
                                                                       THREADS, (size_t)n[1], 0)
                : cu.cuOccupancyMaxActiveBlocksPerMultiprocessor((int *)value, SLOT(n[0]), THREADS,
                                                                 (size_t)n[1]);
}

static size_t bytes_for_block(int threads)
{
    return bytes_for_any_block;
}

STEP(best_grid)
{
    bytes_for_any_block = (size_t)n[1];
    return cuOccupancyMaxPotentialBlockSize((int *)value, &(int){0}, SLOT(n[0]),
                                            n[2] ? bytes_for_block : NULL, n[2] ? 0 : (size_t)n[1],
                                            0);
}

STEP(spare)
{
    return cuOccupancyAvailableDynamicSMemPerBlock((size_t *)value, SLOT(n[0]), 2, THREADS);
}

STEP(clusters)
{
    CUlaunchAttribute pairs = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {.clusterDim = {2, 1, 1}}};
    CUlaunchConfig config = config_of(n);
    config.gridDimX = 16;
    config.attrs = &pairs;
    config.numAttrs = n[2] != 0;
    return (n[2] ? cuOccupancyMaxActiveClusters
                 : cuOccupancyMaxPotentialClusterSize)((int *)value, SLOT(n[0]), &config);
}

/* Each context has one graph of one node. A third number says that the handle is a kernel's. */
static CUDA_KERNEL_NODE_PARAMS_v2 node_of(const int *n)
{
    return (CUDA_KERNEL_NODE_PARAMS_v2){
        n[2] ? NULL : SLOT(n[0]), 1,   1, 1, THREADS, 1, 1, (unsigned)n[1], arguments, NULL,
        n[2] ? SLOT(n[0]) : NULL, NULL};
}

static void new_graph(void)
{
    if (here->graph)
        CHECK(cu.cuGraphDestroy(here->graph));
    here->graph = NULL;
    here->node = NULL;
}

/* The value is the code that ends the capture. */
STEP(capture)
{
    size_t count = 1;
    new_graph();
    CHECK(cu.cuStreamBeginCapture(here->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (n[3])
        (void)(n[2] ? cu.cuKernelSetAttribute(8, n[1], SLOT(n[0]), (int)(here - places) / 2)
                    : cu.cuFuncSetAttribute(SLOT(n[0]), 8, n[1]));
    CUresult result = launch_plainly(n);
    *value = cu.cuStreamEndCapture(here->stream, &here->graph);
    if (result == CUDA_SUCCESS)
        CHECK(cu.cuGraphGetNodes(here->graph, &here->node, &count));
    return result;
}

STEP(node)
{
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = node_of(n)};
    CUgraphNode added = NULL;
    new_graph();
    CHECK(cu.cuGraphCreate(&here->graph, 0));
    CUresult result = n[3] ? cuGraphAddNode_v2(&added, here->graph, NULL, NULL, 0, &any)
                           : cuGraphAddKernelNode_v2(&added, here->graph, NULL, 0, &any.kernel);
    here->node = result == CUDA_SUCCESS ? added : NULL;
    return result;
}

/* These give NOT_READY when the graph is not there. */
STEP(node_set)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = node_of(n);
    return here->node ? cuGraphKernelNodeSetParams_v2(here->node, &params) : CUDA_ERROR_NOT_READY;
}

STEP(node_attribute)
{
    const CUlaunchAttributeValue none = {0};
    return here->node
               ? cuGraphKernelNodeSetAttribute(here->node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &none)
               : CUDA_ERROR_NOT_READY;
}

/* It is updated from the graph if it can be, and else made afresh. */
STEP(instantiate)
{
    CUgraphExecUpdateResultInfo info;
    if (!here->node)
        return CUDA_ERROR_NOT_READY;
    if (here->exec && n[0] && (*value = cuGraphExecUpdate_v2(here->exec, here->graph, &info)) == 0)
        return CUDA_SUCCESS;
    if (here->exec)
        CHECK(cu.cuGraphExecDestroy(here->exec));
    here->exec = NULL;
    return cu.cuGraphInstantiateWithFlags(&here->exec, here->graph, 0);
}

STEP(exec_set)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = node_of(n);
    CUresult result = instantiate((const int[]){0}, value);
    return result ? result : cuGraphExecKernelNodeSetParams_v2(here->exec, here->node, &params);
}

STEP(replay)
{
    return here->exec ? counted(cu.cuGraphLaunch(here->exec, here->stream), value)
                      : CUDA_ERROR_NOT_READY;
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

// clang-format off
#define ROW(name) {#name, name}
const struct step steps[] = {
    ROW(use), ROW(end), ROW(borrow), ROW(module), ROW(library), ROW(module_of), ROW(function),
    ROW(kernel), ROW(function_of), ROW(unload_module), ROW(unload_library), ROW(set),
    ROW(kernel_set), ROW(get), ROW(kernel_get), ROW(cache), ROW(kernel_cache), ROW(context_cache),
    ROW(sets), ROW(launch), ROW(launch_ex), ROW(cooperative), ROW(legacy), ROW(blocks),
    ROW(best_grid), ROW(spare), ROW(clusters), ROW(capture), ROW(node), ROW(node_set),
    ROW(node_attribute), ROW(instantiate), ROW(exec_set), ROW(replay), ROW(ungraph),
    ROW(events)};
// clang-format on
const size_t step_count = sizeof steps / sizeof steps[0];

/* Queues work through any launch, fill or copy in the table of hooks. The arguments are chosen by
 * the declarations of the parameters, so a new row is called without a change here, or fails.
 * It takes 28 GiB, and is meant for the simulator. */
#include "puppet.h"

#include "base/units.h"
#include "driver/hooks.h"

#include <stdio.h>
#include <string.h>

/* Each call takes milliseconds, which a busy host cannot blur. */
#define SIDE ((size_t)1 << 16)
#define BYTES (SIDE * SIDE)

enum {
    ITERATIONS = 1500000,
    MOST_PARAMETERS = 12
};

/* Every parameter is an integer or a pointer, and so is passed as one word. */
typedef CUresult (*AnyHook)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                            uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define ROW(kind, symbol, base, since, stream0, params, ...) {#symbol, #params},
static const struct {
    const char *symbol;
    const char *parameters;
} hooks[] = {HOOKS_LAUNCH(ROW) HOOKS_FILL(ROW) HOOKS_COPY(ROW)};

static uint32_t iterations = ITERATIONS;
static void *parameters[] = {&iterations};
static size_t bytes = BYTES;
static CUdeviceptr to, from;
static CUarray to_array, from_array;
static CUgraphExec graph;
static CUlaunchConfig config;
static CUDA_LAUNCH_PARAMS launch;
static CUDA_MEMCPY2D copy_2d;
static CUDA_MEMCPY3D copy_3d;
static CUDA_MEMCPY3D_PEER copy_3d_peer;
static CUDA_MEMCPY3D_BATCH_OP batch_3d;

#define BOX                                                                                   \
    .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = from, .srcPitch = SIDE,               \
    .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to, .dstPitch = SIDE, .Height = SIDE, \
    .WidthInBytes = SIDE
#define SOLID BOX, .srcHeight = SIDE, .dstHeight = SIDE, .Depth = 1

static void prepare_kernels(void)
{
    CUgraph captured = NULL;
    CHECK(cu.cuStreamBeginCapture(main_stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(client_launch_work(&client, main_stream, 1, iterations));
    CHECK(cu.cuStreamEndCapture(main_stream, &captured));
    CHECK(cu.cuGraphInstantiateWithFlags(&graph, captured, 0));
    config = (CUlaunchConfig){1, 1, 1, 1, 1, 1, .hStream = main_stream};
    launch = (CUDA_LAUNCH_PARAMS){client.work, 1, 1, 1, 1, 1, 1, 0, main_stream, parameters};

    CUresult (*set_shape)(CUfunction, int, int, int) = driver_symbol("cuFuncSetBlockShape");
    CUresult (*set_word)(CUfunction, int, unsigned) = driver_symbol("cuParamSeti");
    CUresult (*set_size)(CUfunction, unsigned) = driver_symbol("cuParamSetSize");
    CHECK(set_shape(client.work, 1, 1, 1));
    CHECK(set_word(client.work, 0, iterations));
    CHECK(set_size(client.work, sizeof iterations));
}

/* -> how many hooks there are */
static void prepare_hooks(void)
{
    prepare_kernels();
    CHECK(cu.cuMemAlloc(&to, sizeof(uint32_t) * BYTES));
    CHECK(cu.cuMemAlloc(&from, BYTES));
    to_array = new_array(SIDE, SIDE);
    from_array = new_array(SIDE, SIDE);
    copy_2d = (CUDA_MEMCPY2D){BOX};
    copy_3d = (CUDA_MEMCPY3D){SOLID};
    copy_3d_peer =
        (CUDA_MEMCPY3D_PEER){SOLID, .srcContext = client.context, .dstContext = client.context};
    batch_3d = (CUDA_MEMCPY3D_BATCH_OP){.src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = from},
                                        .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = to},
                                        .extent = {BYTES, 1, 1}};
    answer(COUNT_OF(hooks));
}

static uintptr_t argument_for(const char *symbol, const char *declaration)
{
    const struct {
        const char *ending;
        uintptr_t value;
    } known[] = {{"CUstream stream", strstr(symbol, "_ptsz") ? 0 : (uintptr_t)main_stream},
                 {"CUfunction f", (uintptr_t)client.work},
                 {"**params", (uintptr_t)parameters},
                 {"*config", (uintptr_t)&config},
                 {"CUDA_LAUNCH_PARAMS *list", (uintptr_t)&launch},
                 {"CUgraphExec graph", (uintptr_t)graph},
                 {"CUdeviceptr to", to},
                 {"CUdeviceptr from", from},
                 {"CUdeviceptr *to", (uintptr_t)&to},
                 {"CUdeviceptr *from", (uintptr_t)&from},
                 {"CUarray to", (uintptr_t)to_array},
                 {"CUarray from", (uintptr_t)from_array},
                 {"_ctx", (uintptr_t)client.context},
                 {"CUDA_MEMCPY2D *copy", (uintptr_t)&copy_2d},
                 {"CUDA_MEMCPY3D *copy", (uintptr_t)&copy_3d},
                 {"CUDA_MEMCPY3D_PEER *copy", (uintptr_t)&copy_3d_peer},
                 {"CUDA_MEMCPY3D_BATCH_OP *list", (uintptr_t)&batch_3d},
                 {"*sizes", (uintptr_t)&bytes},
                 {"size_t bytes", BYTES},
                 {"size_t count", strstr(symbol, "Batch") ? 1 : BYTES},
                 {"size_t pitch", sizeof(uint32_t) * SIDE},
                 {"size_t width", SIDE},
                 {"size_t height", SIDE},
                 {"unsigned shared", 0},
                 {"flags", 0},
                 {"offset", 0},
                 {"attr_count", 0}};
    size_t length = strlen(declaration);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        size_t tail = strlen(known[i].ending);
        if (length >= tail && strcmp(declaration + length - tail, known[i].ending) == 0)
            return known[i].value;
    }
    return strchr(declaration, '*') ? 0 : 1;
}

/* INDEX CALLS -> the first failure, or success. The hook's symbol is on a line before that. */
static void call_hook(void)
{
    size_t index = (size_t)next_number();
    require(index < COUNT_OF(hooks), "no such hook");
    char list[512];
    snprintf(list, sizeof list, "%s", hooks[index].parameters);
    uintptr_t a[MOST_PARAMETERS] = {0};
    char *rest = list;
    for (size_t i = 0; i < MOST_PARAMETERS; i++) {
        const char *declaration = strtok_r(i == 0 ? list : NULL, "(,)", &rest);
        a[i] = declaration ? argument_for(hooks[index].symbol, declaration) : 0;
    }

    AnyHook hook = (AnyHook)driver_symbol(hooks[index].symbol);
    CUresult result = CUDA_SUCCESS;
    for (int64_t left = next_number(); left > 0 && result == CUDA_SUCCESS; left--)
        result = hook(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
    CHECK(cu.cuCtxSynchronize());
    puts(hooks[index].symbol);
    answer(result);
}

const Command hook_commands[] = {{"prepare_hooks", prepare_hooks}, {"call_hook", call_hook}, {0}};

/* A CUDA program that goes on whatever fails, and presses on its tenant's limits in every step.
 *
 * It prints lines of a word and figures: `failed CALL RESULT` for each call that fails, which it
 * tries once more, and what the simulator says that it truly got. After `done` it holds nothing,
 * and ends when its input does. Its quota must hold a context and two pieces, and not three. */
#include "client.h"

#include "base/clock.h"
#include "base/units.h"
#include "driver/nvml_types.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIECE_BYTES (192 * MIB_BYTES)

enum {
    PIECES = 4,
    STEP_LAUNCHES = 4,
    STEPS = 32,
    KERNEL_ITERATIONS = 1250000, /* 2.5 ms */
    PINNED_ALLOCATION = 1,
    MOST_DYNAMIC_SHARED = 8,
    MARK_WORDS = 256,
    UNTOUCHED_ERRNO = ENOTTY + 1000
};

/* Every parameter of these functions is passed as one word. */
typedef uintptr_t word;
typedef word any_fn(word, word, word, word, word, word, word, word, word, word, word);

static void *cuda;
static CUcontext context;
static CUstream stream;
static CUfunction work;

static word call(void *library, const char *name, const word *w)
{
    any_fn *function = (any_fn *)dlsym(library, name);
    if (!function)
        abort();
    errno = UNTOUCHED_ERRNO;
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
}

/* One result besides success is no failure, and ends the tries. */
static bool try_twice(const char *name, CUresult foreseen, const word *words)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        CUresult result = (CUresult)call(cuda, name, words);
        if (errno != UNTOUCHED_ERRNO && strcmp(name, "cuInit") != 0)
            printf("changed_errno %s\n", name);
        if (result == CUDA_SUCCESS || result == foreseen)
            return result == CUDA_SUCCESS;
        printf("failed %s %d\n", name, (int)result);
    }
    return false;
}

#define WORDS(...) ((const word[11]){__VA_ARGS__})
#define DO(name, ...) try_twice(#name, CUDA_SUCCESS, WORDS(__VA_ARGS__))
#define ASK(name, ...) try_twice(#name, CUDA_ERROR_OUT_OF_MEMORY, WORDS(__VA_ARGS__))
#define TRUTH(name, ...) call(cuda, #name, WORDS(__VA_ARGS__))
#define W(pointer) ((word)(pointer))

static void report_held(const char *kind, word unseen_bytes)
{
    word bytes = TRUTH(simHeldBytes, 0);
    printf("held %s %" PRIuPTR "\n", kind, bytes == UINT64_MAX ? 0 : bytes + unseen_bytes);
}

static CUfunction load(const char *code, const char *entry, CUmodule *module)
{
    CUfunction function = NULL;
    if (ASK(cuModuleLoadData, W(module), W(code)))
        DO(cuModuleGetFunction, W(&function), W(*module), W(entry));
    return function;
}

static bool launch(CUfunction function, word blocks, word parameter)
{
    void *parameters[] = {&parameter};
    return DO(cuLaunchKernel, W(function), blocks, 1, 1, 1024, 1, 1, 0, W(stream), W(parameters));
}

static void take_plain(bool managed)
{
    CUdeviceptr pieces[PIECES] = {0};
    word count = 0;
    for (int i = 0; i < PIECES; i++)
        count += managed ? ASK(cuMemAllocManaged, W(&pieces[count]), PIECE_BYTES, 1)
                         : ASK(cuMemAlloc_v2, W(&pieces[count]), PIECE_BYTES);
    report_held(managed ? "managed" : "plain", managed ? count * PIECE_BYTES : 0);
    while (count > 0)
        DO(cuMemFree_v2, pieces[--count]);
}

static void take_async(void)
{
    CUdeviceptr pieces[PIECES] = {0};
    int count = 0;
    for (int i = 0; i < PIECES; i++)
        count += ASK(cuMemAllocAsync, W(&pieces[count]), PIECE_BYTES, W(stream));
    report_held("async", 0);
    while (count > 0)
        DO(cuMemFreeAsync, pieces[--count], W(stream));
    DO(cuStreamSynchronize, W(stream));
}

/* As frameworks do, it lets go of each handle once that is mapped. */
static void take_virtual(void)
{
    CUmemAllocationProp place = {PINNED_ALLOCATION, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUdeviceptr range = 0;
    word count = 0;
    DO(cuMemAddressReserve, W(&range), PIECES * PIECE_BYTES);
    for (int i = 0; i < PIECES; i++) {
        CUmemGenericAllocationHandle handle = 0;
        if (!ASK(cuMemCreate, W(&handle), PIECE_BYTES, W(&place)))
            continue;
        count += ASK(cuMemMap, range + (count * PIECE_BYTES), PIECE_BYTES, 0, handle);
        DO(cuMemRelease, handle);
    }
    report_held("virtual", 0);
    while (count > 0)
        DO(cuMemUnmap, range + (--count * PIECE_BYTES), PIECE_BYTES);
}

static void take_arrays(void)
{
    struct {
        size_t width, height;
        unsigned format, channels;
    } shape = {16384, PIECE_BYTES / 16384, .format = 1, .channels = 1};
    CUarray pieces[PIECES] = {0};
    int count = 0;
    for (int i = 0; i < PIECES; i++)
        count += ASK(cuArrayCreate_v2, W(&pieces[count]), W(&shape));
    report_held("array", 0);
    while (count > 0)
        DO(cuArrayDestroy, W(pieces[--count]));
}

static void take_code(void)
{
    static const char code[] = ".version 6.0\n.target sm_60\n.address_size 64\n"
                               ".visible .global .align 4 .b8 table[201326592];\n"
                               ".visible .entry run() { ret; }";
    CUlibrary libraries[PIECES] = {0};
    int count = 0;
    for (int i = 0; i < PIECES; i++) {
        CUmodule module = NULL;
        if (ASK(cuLibraryLoadData, W(&libraries[count]), W(code)))
            ASK(cuLibraryGetModule, W(&module), W(libraries[count++]));
    }
    report_held("code", 0);
    while (count > 0)
        DO(cuLibraryUnload, W(libraries[--count]));
}

/* NULL if it could not be made. */
static CUgraphExec capture(void (*fill)(void))
{
    CUgraph graph = NULL;
    CUgraphExec runnable = NULL;
    if (!DO(cuStreamBeginCapture_v2, W(stream), CU_STREAM_CAPTURE_MODE_GLOBAL))
        return NULL;
    fill();
    if (DO(cuStreamEndCapture, W(stream), W(&graph))) {
        ASK(cuGraphInstantiateWithFlags, W(&runnable), W(graph));
        DO(cuGraphDestroy, W(graph));
    }
    return runnable;
}

static word graph_bytes;

static void allocate_and_free(void)
{
    CUdeviceptr address = 0;
    if (ASK(cuMemAllocAsync, W(&address), graph_bytes, W(stream)))
        DO(cuMemFreeAsync, address, W(stream));
}

static void take_for_graph(word pieces)
{
    graph_bytes = pieces * PIECE_BYTES;
    CUgraphExec runnable = capture(allocate_and_free);
    if (!runnable)
        return;
    ASK(cuGraphLaunch, W(runnable), W(stream));
    DO(cuStreamSynchronize, W(stream));
    report_held("graph", 0);
    DO(cuGraphExecDestroy, W(runnable));
    DO(cuDeviceGraphMemTrim, 0);
}

static void take_context(void)
{
    CUcontext second = NULL;
    if (context && DO(cuDevicePrimaryCtxRetain, W(&second)))
        DO(cuDevicePrimaryCtxRelease_v2, 0);
    if (!ASK(cuCtxCreate_v2, W(&second)))
        return;
    report_held("context", 0);
    DO(cuCtxDestroy_v2, W(second));
}

static void launch_step(void)
{
    for (int i = 0; i < STEP_LAUNCHES; i++)
        launch(work, 1, KERNEL_ITERATIONS);
}

static void take_time(void)
{
    CUgraphExec runnable = capture(launch_step);
    uint64_t gpu_ns = 0;
    int64_t began_ns = clock_now_ns();
    for (int step = 0; step < STEPS; step++) {
        if (runnable && step % 2)
            DO(cuGraphLaunch, W(runnable), W(stream));
        else
            launch_step();
        DO(cuStreamSynchronize, W(stream));
    }
    TRUTH(simBusyNanoseconds, 0, W(&gpu_ns));
    printf("ran %" PRIu64 " %" PRId64 "\n", gpu_ns, clock_now_ns() - began_ns);
    if (runnable)
        DO(cuGraphExecDestroy, W(runnable));
}

static void take_sms(void)
{
    static const char code[] = ".version 6.0\n.target sm_60\n.address_size 64\n"
                               ".visible .entry mark_sms(.param .u64 address) { ret; }";
    uint32_t marks[MARK_WORDS] = {0};
    CUmodule module = NULL;
    CUfunction mark = load(code, "mark_sms", &module);
    CUdeviceptr address = 0;
    if (!mark || !ASK(cuMemAlloc_v2, W(&address), sizeof marks))
        return;
    DO(cuMemsetD32_v2, address, 0, MARK_WORDS);
    DO(cuCtxSynchronize, 0);
    launch(mark, 1024, address);
    DO(cuStreamSynchronize, W(stream));
    void *parameters[] = {&address};
    DO(cuLaunchKernel, W(mark), 1024, 1, 1, 1024, 1, 1, 0, 0, W(parameters));
    DO(cuMemcpyDtoH_v2, W(marks), address, sizeof marks);
    unsigned count = 0;
    for (size_t i = 0; i < MARK_WORDS; i++)
        count += marks[i];
    printf("sms %u\n", count);
    DO(cuMemFree_v2, address);
}

/* The calls that enforce nothing: attributes, a launch to explain, and figures. */
static void look_around(void)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    for (word bytes = 1024; bytes <= 2048; bytes += 512)
        DO(cuFuncSetAttribute, W(work), MOST_DYNAMIC_SHARED, bytes);
    TRUTH(cuLaunchKernel, W(work), 1, 1, 1, 1, 1, 1, 1 << 20, W(stream), W((void *[]){&(int){1}}));
    if (DO(cuMemGetInfo_v2, W(&free_bytes), W(&total_bytes)))
        printf("shown %zu\n", total_bytes);

    void *nvml = dlopen(NVML_SONAME, RTLD_NOW);
    nvmlDevice_t device = NULL;
    nvmlProcessInfo_v1_t processes[8];
    call(nvml, "nvmlInit_v2", WORDS(0));
    call(nvml, "nvmlDeviceGetHandleByIndex_v2", WORDS(0, W(&device)));
    call(nvml, "nvmlDeviceGetMemoryInfo", WORDS(W(device), W(&(nvmlMemory_t){0})));
    call(nvml, "nvmlDeviceGetComputeRunningProcesses",
         WORDS(W(device), W(&(unsigned){COUNT_OF(processes)}), W(processes)));
    call(nvml, "nvmlShutdown", WORDS(0));
}

static void fork_and_wait(void)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        exit(TRUTH(cuInit, 0) == CUDA_SUCCESS);
    waitpid(child, &status, 0);
    printf("child %d\n", status);
}

int main(void)
{
    CUmodule module = NULL;
    setvbuf(stdout, NULL, _IOLBF, 0);
    cuda = client_load_driver();
    DO(cuInit, 0);
    if (DO(cuDevicePrimaryCtxRetain, W(&context)))
        DO(cuCtxSetCurrent, W(context));
    DO(cuStreamCreate, W(&stream), CU_STREAM_NON_BLOCKING);
    work = load(client_ptx, "work", &module);

    take_time();
    take_sms();
    take_plain(false);
    take_plain(true);
    take_async();
    take_virtual();
    take_arrays();
    take_code();
    take_for_graph(1);
    take_for_graph(PIECES);
    take_context();
    take_plain(false);
    look_around();
    fork_and_wait();

    if (stream)
        DO(cuStreamDestroy_v2, W(stream));
    if (context)
        DO(cuDevicePrimaryCtxRelease_v2, 0);
    report_held("end", 0);
    printf("misuses %" PRIuPTR "\ndone\n", TRUTH(simMisuseCount, 0));
    while (getchar() != EOF) {
    }
    return 0;
}

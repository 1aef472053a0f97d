#include "cases.h"

#include "base/clock.h"
#include "probe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHARED_ATTRIBUTE = 8,
    STALL_COPY_BYTES = 256 << 20,
    MOST_SAMPLES = 20000,
    OVERLAP_THREADS = 4,
    OVERLAP_COPY_BYTES = 8 << 20,
    OVERLAP_ITERATIONS = 100000,
    OVERLAP_PAIRS = 10,
    CHAIN_BYTES = 160 << 10, /* it fits the cache only while little of that is shared memory */
    LINK_BYTES = 128,
    CHASES = 20
};

static const char chase_ptx[] = ".version 5.0\n.target sm_60\n.address_size 64\n"
                                ".visible .entry chase(.param .u64 first)\n{\n"
                                "    .reg .pred %more;\n    .reg .u32 %left;\n"
                                "    .reg .u64 %first, %link;\n"
                                "    ld.param.u64 %first, [first];\n    mov.u64 %link, %first;\n"
                                "    mov.u32 %left, 100000;\n"
                                "AGAIN:\n    ld.global.ca.u64 %link, [%link];\n"
                                "    sub.u32 %left, %left, 1;\n    setp.ne.u32 %more, %left, 0;\n"
                                "    @%more bra AGAIN;\n"
                                "    st.global.u64 [%first+8], %link;\n    ret;\n}\n";

typedef struct {
    const Client *client;
    const Habit *habit;
    CUfunction handle;
} Subject;

static Subject load(const Client *client, const Habit *habit, const char *ptx, const char *name)
{
    Subject subject = {client, habit, NULL};
    CUlibrary library = NULL;
    CUmodule module = NULL;
    if (habit->by_kernel) {
        CHECK(cu.cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
        CHECK(cu.cuLibraryGetKernel((CUkernel *)&subject.handle, library, name));
    } else {
        CHECK(cu.cuModuleLoadData(&module, ptx));
        CHECK(cu.cuModuleGetFunction(&subject.handle, module, name));
    }
    return subject;
}

/* Returns the size that was set. */
static unsigned set(const Subject *subject, size_t turn)
{
    int bytes = subject->habit->bytes[turn % 2];
    CUkernel kernel = (CUkernel)subject->handle;
    if (bytes && subject->habit->by_kernel) {
        CHECK(cu.cuKernelGetFunction(&(CUfunction){NULL}, kernel));
        CHECK(cu.cuKernelSetAttribute(SHARED_ATTRIBUTE, bytes, kernel, subject->client->device));
    } else if (bytes) {
        CHECK(cu.cuFuncSetAttribute(subject->handle, SHARED_ATTRIBUTE, bytes));
    }
    return (unsigned)bytes;
}

static void launch_and_sync(const ClientDriver *calls, const Subject *subject, unsigned bytes,
                            CUstream stream, void *argument)
{
    void *arguments[] = {argument};
    CHECK(calls->cuLaunchKernel(subject->handle, 1, 1, 1, 1, 1, 1, bytes, stream,
                                argument ? arguments : NULL, NULL));
    CHECK(calls->cuStreamSynchronize(stream));
}

static CUstream enter(const Client *client)
{
    CUstream stream = NULL;
    CHECK(cu.cuCtxSetCurrent(client->context));
    CHECK(cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void print(const char *key, const double *values, size_t count)
{
    bool intercepted = (void *)cu.cuLaunchKernel != drivers_own("cuLaunchKernel");
    printf("{\"intercepted\": %s, \"%s\": [", intercepted ? "true" : "false", key);
    for (size_t i = 0; i < count; i++)
        printf("%s%.2f", i ? ", " : "", values[i]);
    puts("]}");
}

static atomic_bool finished;
static atomic_long steps;

/* With these, a step goes past any limiter and sets nothing. */
static ClientDriver bare;
static atomic_bool goes_bare;

/* A copy from pageable memory in each step, and with a subject, a kernel after it. */
typedef struct {
    const Client *client;
    const Subject *subject;
    size_t bytes;
    pthread_t thread;
} Copier;

static void *copy_until_finished(void *data)
{
    const Copier *copier = data;
    CUstream stream = enter(copier->client);
    CUdeviceptr buffer = 0;
    uint32_t iterations = OVERLAP_ITERATIONS;
    char *pageable = malloc(copier->bytes);
    if (!pageable)
        client_fail("malloc", CUDA_ERROR_OUT_OF_MEMORY);
    memset(pageable, 1, copier->bytes);
    CHECK(cu.cuMemAlloc(&buffer, copier->bytes));
    for (size_t turn = 0; !atomic_load(&finished); turn++) {
        const ClientDriver *calls = atomic_load(&goes_bare) ? &bare : &cu;
        CHECK(calls->cuMemcpyHtoDAsync(buffer, pageable, copier->bytes, stream));
        if (copier->subject && calls == &cu)
            set(copier->subject, turn);
        /* The threads share the size, so each launches within the least. */
        if (copier->subject)
            launch_and_sync(calls, copier->subject, 1 << 10, stream, &iterations);
        else
            CHECK(calls->cuStreamSynchronize(stream));
        atomic_fetch_add(&steps, 1);
    }
    free(pageable);
    return NULL;
}

static void start(Copier *copiers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pthread_create(&copiers[i].thread, NULL, copy_until_finished, &copiers[i]);
    while (atomic_load(&steps) < 3 * (long)count)
        clock_sleep_ns(MILLISECOND_NS);
}

static void stop(const Copier *copiers, size_t count)
{
    atomic_store(&finished, true);
    for (size_t i = 0; i < count; i++)
        pthread_join(copiers[i].thread, NULL);
}

/* Every set is timed, the first too. */
void case_stall(const Client *client, const Habit *habit)
{
    static double samples_us[MOST_SAMPLES];
    Subject subject = load(client, habit, client_ptx, "empty");
    CUstream stream = enter(client);
    Copier copier = {.client = client, .bytes = STALL_COPY_BYTES};
    launch_and_sync(&cu, &subject, 0, stream, NULL);
    start(&copier, 1);
    size_t count = 0;
    int64_t until_ns = clock_now_ns() + (SECOND_NS / 2);
    for (int64_t began_ns = 0; count < MOST_SAMPLES && (began_ns = clock_now_ns()) < until_ns;) {
        launch_and_sync(&cu, &subject, set(&subject, count), stream, NULL);
        samples_us[count++] = (double)(clock_now_ns() - began_ns) / MICROSECOND_NS;
    }
    stop(&copier, 1);
    print("each_us", samples_us, count);
}

static double steps_per_ns(bool as_bare)
{
    atomic_store(&goes_bare, as_bare);
    clock_sleep_ns(10 * MILLISECOND_NS);
    long before = atomic_load(&steps);
    int64_t began_ns = clock_now_ns();
    clock_sleep_ns(100 * MILLISECOND_NS);
    return (double)(atomic_load(&steps) - before) / (double)(clock_now_ns() - began_ns);
}

/* The speed of copying differs between processes by far more than is to be seen, so one process
 * goes both ways in turn. */
void case_overlap(const Client *client, const Habit *habit)
{
    Subject subject = load(client, habit, client_ptx, "work");
    Copier copiers[OVERLAP_THREADS];
    double percents[OVERLAP_PAIRS];
    *(void **)&bare.cuMemcpyHtoDAsync = drivers_own("cuMemcpyHtoDAsync_v2");
    *(void **)&bare.cuLaunchKernel = drivers_own("cuLaunchKernel");
    *(void **)&bare.cuStreamSynchronize = drivers_own("cuStreamSynchronize");
    for (size_t i = 0; i < OVERLAP_THREADS; i++)
        copiers[i] = (Copier){.client = client, .subject = &subject, .bytes = OVERLAP_COPY_BYTES};
    start(copiers, OVERLAP_THREADS);
    for (size_t pair = 0; pair < OVERLAP_PAIRS; pair++) {
        bool bare_first = pair % 2;
        double first = steps_per_ns(bare_first);
        double second = steps_per_ns(!bare_first);
        percents[pair] = 100 * (bare_first ? second / first : first / second);
    }
    stop(copiers, OVERLAP_THREADS);
    print("percents", percents, OVERLAP_PAIRS);
}

/* Both sizes are set, and the kernel runs with the second. */
void case_cache(const Client *client, const Habit *habit)
{
    static uint64_t chain[CHAIN_BYTES / sizeof(uint64_t)];
    double samples_us[CHASES];
    Subject subject = load(client, habit, chase_ptx, "chase");
    CUstream stream = enter(client);
    CUdeviceptr first = 0;
    CHECK(cu.cuMemAlloc(&first, CHAIN_BYTES));
    for (size_t at = 0; at < CHAIN_BYTES; at += LINK_BYTES)
        chain[at / sizeof chain[0]] = first + ((at + LINK_BYTES) % CHAIN_BYTES);
    CHECK(cu.cuMemcpyHtoDAsync(first, chain, CHAIN_BYTES, stream));
    launch_and_sync(&cu, &subject, set(&subject, 0), stream, &first);
    unsigned bytes = set(&subject, 1);
    for (size_t i = 0; i < CHASES; i++) {
        int64_t began_ns = clock_now_ns();
        launch_and_sync(&cu, &subject, bytes, stream, &first);
        samples_us[i] = (double)(clock_now_ns() - began_ns) / MICROSECOND_NS;
    }
    print("each_us", samples_us, CHASES);
}

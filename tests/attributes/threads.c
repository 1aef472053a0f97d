/* Sets attributes from several threads. It prints "ok", or exits with status 1 and the cause. */
#include "client.h"
#include "cuda/observer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHARED = 8,
    KIB = 1024,
    ROUNDS = 1500,
    INVALID_VALUE = 1
};

static Client client;
static CUkernel kernel;
static atomic_bool finished;

static void expect(const char *what, long found, long wanted)
{
    if (found == wanted)
        return;
    fprintf(stderr, "%s: %ld, not %ld\n", what, found, wanted);
    exit(1);
}

static CUresult launch(CUfunction function, int shared_bytes)
{
    return cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, (unsigned)shared_bytes,
                             CU_STREAM_PER_THREAD, NULL, NULL);
}

static CUkernel load_kernel(void)
{
    CUlibrary library = NULL;
    CUkernel loaded = NULL;
    CHECK(cu.cuLibraryLoadData(&library, client_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cu.cuLibraryGetKernel(&loaded, library, "empty"));
    return loaded;
}

static int next_size(unsigned *seed)
{
    return (rand_r(seed) % 5) * 20 * KIB;
}

/* Nobody else sets this function, so its size is always what this thread gave it. */
static void *own_a_function(void *function)
{
    unsigned seed = (unsigned)(uintptr_t)function;
    CHECK(cu.cuCtxSetCurrent(client.context));
    for (int round = 0; round < ROUNDS; round++) {
        int size = next_size(&seed);
        int read = 0;
        CHECK(cu.cuFuncSetAttribute(function, SHARED, size));
        CHECK(launch(function, size));
        CHECK(cu.cuFuncGetAttribute(&read, SHARED, function));
        expect("the function's size", read, size);
        if (round % 7 == 0)
            expect("a launch beyond it", launch(function, size + 1), INVALID_VALUE);
        CHECK(cu.cuStreamSynchronize(CU_STREAM_PER_THREAD));
    }
    return NULL;
}

/* Its size is raised and lowered, which reaches any function of it that has none of its own. */
static void *vary_the_kernel(void *unused)
{
    unsigned seed = 1;
    CHECK(cu.cuCtxSetCurrent(client.context));
    while (!atomic_load(&finished)) {
        int size = next_size(&seed);
        int read = 0;
        CUlibrary passing = NULL;
        CHECK(cu.cuKernelSetAttribute(SHARED, size, kernel, client.device));
        CHECK(cu.cuKernelGetAttribute(&read, SHARED, kernel, client.device));
        expect("the kernel's size", read, size);
        launch((CUfunction)kernel, size + 1);
        /* An unload makes the library forget every function. */
        CHECK(cu.cuLibraryLoadData(&passing, client_ptx, NULL, NULL, 0, NULL, NULL, 0));
        CHECK(cu.cuStreamSynchronize(CU_STREAM_PER_THREAD));
        CHECK(cu.cuLibraryUnload(passing));
    }
    return unused;
}

static void race(void)
{
    CUfunction functions[3] = {client.empty};
    pthread_t owners[3];
    pthread_t varier;
    kernel = load_kernel();
    CHECK(cu.cuKernelGetFunction(&functions[1], kernel));
    CHECK(cu.cuKernelGetFunction(&functions[2], load_kernel()));
    pthread_create(&varier, NULL, vary_the_kernel, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_create(&owners[i], NULL, own_a_function, functions[i]);
    for (size_t i = 0; i < 3; i++)
        pthread_join(owners[i], NULL);
    atomic_store(&finished, true);
    pthread_join(varier, NULL);
}

static _Thread_local bool is_held;
static sem_t entered, freed;

/* Returns once the observer has stopped the new thread. */
static pthread_t hold(void *(*start)(void *), void *argument, observer_fn *observer)
{
    void (*observe)(observer_fn *) = NULL;
    *(void **)&observe = dlsym(client_load_driver(), "simObserveCalls");
    pthread_t holder;
    sem_init(&entered, 0, 0);
    sem_init(&freed, 0, 0);
    observe(observer);
    pthread_create(&holder, NULL, start, argument);
    sem_wait(&entered);
    return holder;
}

/* Stands for a copy that the set waits for. As a profiler may, it also makes a call of its own. */
static void hold_a_set(const char *symbol, bool returning)
{
    if (!is_held || returning || strcmp(symbol, "cuKernelSetAttribute") != 0)
        return;
    is_held = false;
    CHECK(cu.cuKernelGetAttribute(&(int){0}, SHARED, kernel, 0));
    CHECK(cu.cuKernelSetAttribute(SHARED + 1, 50, kernel, 0));
    sem_post(&entered);
    sem_wait(&freed);
}

static void *raise_on_device_0(void *unused)
{
    CHECK(cu.cuCtxSetCurrent(client.context));
    is_held = true;
    CHECK(cu.cuKernelSetAttribute(SHARED, 96 * KIB, kernel, 0));
    return unused;
}

/* What waits on one card may need the other to go on, as collectives do. */
static void beside_a_held_set(void)
{
    int read = 0;
    kernel = load_kernel();
    CHECK(cu.cuKernelSetAttribute(SHARED, KIB, kernel, 0));
    pthread_t holder = hold(raise_on_device_0, NULL, hold_a_set);

    CHECK(cu.cuKernelGetAttribute(&read, SHARED, kernel, 0));
    expect("the size until the set returns", read, KIB);
    CHECK(launch((CUfunction)kernel, KIB));
    CHECK(cu.cuFuncSetAttribute(client.work, SHARED, 64 * KIB));
    client_open(1);
    CHECK(cu.cuKernelSetAttribute(SHARED, 64 * KIB, kernel, 1));
    CHECK(launch((CUfunction)kernel, 64 * KIB));
    expect("a launch beyond the size", launch((CUfunction)kernel, 65 * KIB), INVALID_VALUE);

    sem_post(&freed);
    pthread_join(holder, NULL);
    CHECK(cu.cuKernelGetAttribute(&read, SHARED, kernel, 0));
    expect("the size after the set", read, 96L * KIB);
}

static void hold_after_a_read(const char *symbol, bool returning)
{
    if (!is_held || !returning || strcmp(symbol, "cuFuncGetAttribute") != 0)
        return;
    is_held = false;
    sem_post(&entered);
    sem_wait(&freed);
}

static void *give_a_size(void *function)
{
    CHECK(cu.cuCtxSetCurrent(client.context));
    is_held = true;
    CHECK(cu.cuFuncSetAttribute(function, SHARED, 40 * KIB));
    return NULL;
}

/* The function's set has read that the driver allows enough, which then stops being so. */
static void beside_a_lowering(void)
{
    CUfunction function = NULL;
    kernel = load_kernel();
    CHECK(cu.cuKernelGetFunction(&function, kernel));
    /* A first set of any kind makes an extra read, which is not the one to stop at. */
    CHECK(cu.cuFuncSetAttribute(function, SHARED + 1, 50));
    CHECK(cu.cuKernelSetAttribute(SHARED, KIB, kernel, 0));
    pthread_t holder = hold(give_a_size, function, hold_after_a_read);
    expect("a launch beyond the size", launch((CUfunction)kernel, 2 * KIB), INVALID_VALUE);
    sem_post(&freed);
    pthread_join(holder, NULL);
    CHECK(launch(function, 40 * KIB));
}

int main(int argc, char **argv)
{
    client = client_open(0);
    if (argc == 2 && strcmp(argv[1], "race") == 0) {
        race();
    } else if (argc == 2 && strcmp(argv[1], "held") == 0) {
        beside_a_held_set();
    } else if (argc == 2 && strcmp(argv[1], "lowered") == 0) {
        beside_a_lowering();
    } else {
        fputs("usage: attribute_threads race|held|lowered\n", stderr);
        return 2;
    }
    puts("ok");
    return 0;
}

/* Starting CUDA, contexts, and what the other commands make in them. */
#include "puppet.h"

#include <dlfcn.h>

Client client;
CUstream main_stream;

void *driver_symbol(const char *name)
{
    void *address = dlsym(client_load_driver(), name);
    require(address != NULL, "the driver lacks a function");
    return address;
}

CUstream new_stream(void)
{
    CUstream stream = NULL;
    CHECK(cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUdeviceptr new_word(void)
{
    CUdeviceptr word = 0;
    CHECK(cu.cuMemAlloc(&word, sizeof(uint32_t)));
    CHECK(cu.cuMemcpyHtoD(word, &(uint32_t){0}, sizeof(uint32_t)));
    CHECK(cu.cuCtxSynchronize());
    return word;
}

uint32_t read_word(CUdeviceptr word)
{
    uint32_t value = 0;
    CHECK(cu.cuCtxSynchronize());
    CHECK(cu.cuMemcpyDtoH(&value, word, sizeof value));
    return value;
}

static void *thread_main(void *run)
{
    CHECK(cu.cuCtxSetCurrent(client.context));
    ((void (*)(void))run)();
    return NULL;
}

pthread_t start_thread(void (*run)(void))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, thread_main, (void *)run) == 0, "cannot start a thread");
    return thread;
}

/* -> result */
static void init(void)
{
    client_load_driver();
    answer(cu.cuInit(0));
}

/* -> result of asking for the first device's primary context */
static void retain(void)
{
    CUcontext context = NULL;
    answer(cu.cuDevicePrimaryCtxRetain(&context, 0));
}

/* ORDINAL: makes that device's primary context current. */
static void open_primary(void)
{
    client = client_open((int)next_number());
    main_stream = new_stream();
}

static void create_context(void)
{
    CUcontext context = NULL;
    CHECK(cu.cuCtxCreate(&context, 0, client.device));
    client = client_adopt_current(client.device);
    main_stream = new_stream();
}

static void destroy_context(void)
{
    CHECK(cu.cuCtxDestroy(client.context));
}

static void reset_primary(void)
{
    CHECK(cu.cuDevicePrimaryCtxReset(client.device));
}

static void release_primary(void)
{
    CHECK(cu.cuDevicePrimaryCtxRelease(client.device));
}

/* Destroys the main stream, whatever it still holds, and makes another. */
static void renew_stream(void)
{
    CHECK(cu.cuStreamDestroy(main_stream));
    main_stream = new_stream();
}

/* -> the simulator's count of calls with destroyed handles or from host functions */
static void misuses(void)
{
    answer((int64_t)((uint64_t(*)(void))driver_symbol("simMisuseCount"))());
}

/* -> this process's true GPU time so far, by the simulator */
static void true_gpu_ns(void)
{
    uint64_t ns = 0;
    CHECK(((CUresult(*)(int, uint64_t *))driver_symbol("simBusyNanoseconds"))(client.device, &ns));
    answer((int64_t)ns);
}

/* -> the memory that this process truly holds, by the simulator */
static void true_bytes(void)
{
    answer((int64_t)((uint64_t(*)(int))driver_symbol("simHeldBytes"))(client.device));
}

/* MOST -> whether one of that many harmless calls fails, as one does if TRANCHE_SIM_FAIL names a
 * call that is still to come */
static void failure_is_ahead(void)
{
    int version = 0;
    int64_t left = next_number();
    while (left > 0 && cu.cuDriverGetVersion(&version) == CUDA_SUCCESS)
        left--;
    answer(left > 0);
}

const Command context_commands[] = {{"init", init},
                                    {"retain", retain},
                                    {"open", open_primary},
                                    {"create_context", create_context},
                                    {"destroy_context", destroy_context},
                                    {"reset_primary", reset_primary},
                                    {"release_primary", release_primary},
                                    {"renew_stream", renew_stream},
                                    {"misuses", misuses},
                                    {"true_gpu_ns", true_gpu_ns},
                                    {"true_bytes", true_bytes},
                                    {"failure_is_ahead", failure_is_ahead},
                                    {0}};

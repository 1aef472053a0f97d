#include "client.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ClientDriver cu;

static CUresult missing_function(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static void resolve(void *library, const char *symbol, void *member)
{
    void *address = dlsym(library, symbol);
    if (!address)
        address = (void *)missing_function;
    memcpy(member, (const void *)&address, sizeof address);
}

void *client_load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s: no CUDA driver: %s\n", program_invocation_short_name, dlerror());
        exit(1);
    }
#define RESOLVE(name, suffix, parameters) resolve(library, #name suffix, (void *)&cu.name);
    CLIENT_FUNCTIONS(RESOLVE)
#undef RESOLVE
    return library;
}

Client client_open(int ordinal)
{
    CUdevice device = 0;
    CUcontext context = NULL;
    client_load_driver();
    CHECK(cu.cuInit(0));
    CHECK(cu.cuDeviceGet(&device, ordinal));
    CHECK(cu.cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cu.cuCtxSetCurrent(context));
    return client_adopt_current(device);
}

Client client_adopt_current(CUdevice device)
{
    Client client = {.device = device};
    int sm_count = 0;
    CHECK(cu.cuCtxGetCurrent(&client.context));
    CHECK(cu.cuDeviceGetAttribute(&sm_count, CLIENT_ATTRIBUTE_SM_COUNT, device));
    client.sm_count = (unsigned)sm_count;
    CHECK(cu.cuModuleLoadData(&client.module, client_ptx));
    CHECK(cu.cuModuleGetFunction(&client.empty, client.module, "empty"));
    CHECK(cu.cuModuleGetFunction(&client.work, client.module, "work"));
    CHECK(cu.cuModuleGetFunction(&client.wait_flag, client.module, "wait_flag"));
    CHECK(cu.cuModuleGetFunction(&client.set_flag, client.module, "set_flag"));
    CHECK(cu.cuModuleGetFunction(&client.add_one, client.module, "add_one"));
    return client;
}

CUresult client_launch_work(const Client *client, CUstream stream, unsigned blocks,
                            uint32_t iterations)
{
    void *parameters[] = {&iterations};
    return cu.cuLaunchKernel(client->work, blocks, 1, 1, CLIENT_BLOCK_THREADS, 1, 1, 0, stream,
                             parameters, NULL);
}

CUresult client_launch_single(CUfunction function, CUstream stream, void **parameters)
{
    return cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

void client_fail(const char *call, CUresult result)
{
    const char *name = NULL;
    if (cu.cuGetErrorName(result, &name) != CUDA_SUCCESS || !name)
        name = "an unknown error";
    fprintf(stderr, "%s: %s gave %d (%s)\n", program_invocation_short_name, call, (int)result,
            name);
    exit(1);
}

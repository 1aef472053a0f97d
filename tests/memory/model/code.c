/* Memory that no allocation asks for: code, stacks and the heap. */
#include "model.h"

#include <stdio.h>

static const char KERNELS[] = ".version 7.0\n"
                              ".entry work(.param .u32 n) { }\n"
                              ".entry heap_user(.param .u32 n) { call malloc; }\n"
                              ".entry deep0(.param .u32 n) { .local .b8 frame[1100]; }\n"
                              ".entry deep1(.param .u32 n) { .local .b8 frame[2048]; }\n"
                              ".entry deep2(.param .u32 n) { .local .b8 frame[5000]; }\n";

CUresult code_launch(CUfunction function, CUstream stream, uint32_t parameter)
{
    return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&parameter}, NULL);
}

bool code_load_kernels(struct site *site)
{
    CUmodule module = NULL;
    return GRANTED(cuModuleLoadData(&module, KERNELS)) &&
           GRANTED(cuModuleGetFunction(&site->work, module, "work")) &&
           GRANTED(cuModuleGetFunction(&site->heap_user, module, "heap_user")) &&
           GRANTED(cuModuleGetFunction(&site->deep[0], module, "deep0")) &&
           GRANTED(cuModuleGetFunction(&site->deep[1], module, "deep1")) &&
           GRANTED(cuModuleGetFunction(&site->deep[2], module, "deep2")) &&
           GRANTED(code_launch(site->work, NULL, 1));
}

struct image {
    char text[128];
};

/* Code is measured only once it is loaded, so a large image would pass the quota for a moment. */
static struct image some_image(struct worker *worker)
{
    struct image image;
    (void)snprintf(image.text, sizeof image.text,
                   ".version 7.0\n.global .b8 table[%u];\n.entry run(.param .u32 n) { }\n",
                   1 + (unsigned)below(worker, BLOCK_BYTES));
    return image;
}

bool load_module(struct worker *worker)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    struct image image = some_image(worker);
    if (!GRANTED(cuModuleLoadData(&module, image.text)))
        return false;
    if (GRANTED(cuModuleGetFunction(&function, module, "run")))
        GRANTED(code_launch(function, some_stream(worker), 0));
    stock_put((struct item){MODULE, worker->site, .handle = module});
    return true;
}

bool load_library(struct worker *worker)
{
    CUlibrary library = NULL;
    struct image image = some_image(worker);
    if (!GRANTED(cuLibraryLoadData(&library, image.text, NULL, NULL, 0, NULL, NULL, 0)))
        return false;
    stock_put((struct item){LIBRARY, worker->site, .handle = library});
    return true;
}

/* Either call loads the library into this context, unless loading is eager. */
bool run_library(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, LIBRARY, &item))
        return false;
    CUkernel kernel = NULL;
    CUdeviceptr address = 0;
    bool ran = below(worker, 2)
                   ? GRANTED(cuLibraryGetGlobal(&address, NULL, item.handle, "table"))
                   : GRANTED(cuLibraryGetKernel(&kernel, item.handle, "run")) &&
                         GRANTED(code_launch((CUfunction)kernel, some_stream(worker), 0));
    stock_put(item);
    return ran;
}

bool set_stack(struct worker *worker)
{
    size_t bytes = below(worker, 2) ? KIB_BYTES : below(worker, 3 * KIB_BYTES);
    return GRANTED(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes));
}

bool launch_deep(struct worker *worker)
{
    CUfunction kernel = worker->site->deep[below(worker, DEEP_KERNELS)];
    return GRANTED(code_launch(kernel, some_stream(worker), 0));
}

/* The driver rejects a new limit once the heap exists. */
bool set_heap(struct worker *worker)
{
    struct site *site = worker->site;
    uint64_t bytes = (10 + below(worker, 90)) * MIB_BYTES;
    pthread_mutex_lock(&site->heap_lock);
    bool set = !site->heap_taken && GRANTED(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, bytes));
    if (set)
        site->untaken_heap_bytes = bytes;
    pthread_mutex_unlock(&site->heap_lock);
    return set;
}

/* Nothing tells beforehand that a kernel will take the default heap, so only a raised one is
 * taken here. */
bool launch_heap_user(struct worker *worker)
{
    struct site *site = worker->site;
    pthread_mutex_lock(&site->heap_lock);
    bool launched =
        site->untaken_heap_bytes && GRANTED(code_launch(site->heap_user, some_stream(worker), 0));
    if (launched) {
        site->untaken_heap_bytes = 0;
        site->heap_taken = true;
    }
    pthread_mutex_unlock(&site->heap_lock);
    return launched;
}

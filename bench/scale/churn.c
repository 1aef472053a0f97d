/* A long-lived process. Each round makes, uses and destroys one of everything, and so ends with
 * what it began with. */
#include "modes.h"

#include "base/units.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ITERATIONS = 10000,
    CARVEOUT_ATTRIBUTE = 9,
    LEAKED_BYTES = 4096
};

static void use_memory(CUstream stream)
{
    CUdeviceptr plain = 0;
    CUdeviceptr managed = 0;
    CUdeviceptr pooled = 0;
    CHECK(cu.cuMemAlloc(&plain, 3 * MIB_BYTES));
    CHECK(cu.cuMemAllocManaged(&managed, MIB_BYTES, CLIENT_ATTACH_GLOBAL));
    CHECK(cu.cuMemAllocAsync(&pooled, MIB_BYTES, stream));
    CHECK(cu.cuMemsetD8Async(pooled, 0, KIB_BYTES, stream));
    CHECK(cu.cuMemFreeAsync(pooled, stream));
    CHECK(cu.cuStreamSynchronize(stream));
    CHECK(cu.cuMemFree(managed));
    CHECK(cu.cuMemFree(plain));
}

static void use_graph(const Client *client, CUstream stream)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CHECK(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    CHECK(client_launch_work(client, stream, 1, ITERATIONS));
    CHECK(cu.cuStreamEndCapture(stream, &graph));
    CHECK(cu.cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cu.cuGraphLaunch(executable, stream));
    CHECK(cu.cuStreamSynchronize(stream));
    CHECK(cu.cuGraphExecDestroy(executable));
    CHECK(cu.cuGraphDestroy(graph));
}

static void use_library(const Client *client, CUstream stream)
{
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    CHECK(cu.cuLibraryLoadData(&library, client_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cu.cuLibraryGetKernel(&kernel, library, "empty"));
    CHECK(cu.cuKernelSetAttribute(CARVEOUT_ATTRIBUTE, 50, kernel, client->device));
    CHECK(cu.cuKernelGetFunction(&function, kernel));
    CHECK(client_launch_single((CUfunction)kernel, stream, NULL));
    CHECK(client_launch_single(function, stream, NULL));
    CHECK(cu.cuStreamSynchronize(stream));
    CHECK(cu.cuLibraryUnload(library));
}

static void *use_thread_stream(void *data)
{
    const Client *client = data;
    CHECK(cu.cuCtxSetCurrent(client->context));
    CHECK(cu.cuLaunchKernel_ptsz(client->empty, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    CHECK(cu.cuStreamSynchronize_ptsz(NULL));
    return NULL;
}

/* Unless it `tidies`, the module and the stream are left to the end of the context. */
static void use_context(CUdevice device, bool tidies)
{
    Client client = client_adopt_current(device);
    CUstream stream = NULL;
    CUevent event = NULL;
    pthread_t thread;
    CHECK(cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cu.cuEventCreate(&event, CU_EVENT_DEFAULT));
    CHECK(cu.cuFuncSetAttribute(client.work, CARVEOUT_ATTRIBUTE, 50));
    for (int i = 0; i < 8; i++)
        CHECK(client_launch_work(&client, stream, client.sm_count, ITERATIONS));
    CHECK(cu.cuEventRecord(event, stream));
    CHECK(cu.cuEventSynchronize(event));
    CHECK(cu.cuEventDestroy(event));
    use_memory(stream);
    use_graph(&client, stream);
    use_library(&client, stream);
    require(pthread_create(&thread, NULL, use_thread_stream, &client) == 0, "start a thread");
    pthread_join(thread, NULL);
    if (tidies) {
        CHECK(cu.cuStreamDestroy(stream));
        CHECK(cu.cuModuleUnload(client.module));
    }
}

/* Under a limit on SMs, every context is the lasting one. */
static void run_round(const Client *lasting)
{
    use_context(lasting->device, true);
    CUcontext context = NULL;
    CHECK(cu.cuCtxCreate(&context, 0, lasting->device));
    use_context(lasting->device, context == lasting->context);
    CHECK(cu.cuCtxDestroy(context));
    CHECK(cu.cuCtxSetCurrent(lasting->context));
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void leak_one_of_each(void)
{
    static void *volatile lost;
    pthread_t thread;
    CUdeviceptr address = 0;
    lost = malloc(LEAKED_BYTES);
    require(lost, "allocate");
    require(mmap(NULL, 64 * KIB_BYTES, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED,
            "map memory");
    require(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0, "start a thread");
    require(open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0, "open a file");
    CHECK(cu.cuMemAlloc(&address, 2 * MIB_BYTES));
}

/* Allocated and not freed. It shows a leak of a few bytes, long before a page is needed for it. */
static size_t heap_bytes(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

/* Static tables become resident page by page, which over an hour would look like a leak. */
static int fill_tables(struct dl_phdr_info *object, size_t bytes, void *unused)
{
    (void)bytes;
    (void)unused;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "libtranche"); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        volatile atomic_uchar *start = (void *)(object->dlpi_addr + segment->p_vaddr);
        for (size_t at = segment->p_filesz; segment->p_type == PT_LOAD && at < segment->p_memsz;
             at += 4 * KIB_BYTES)
            atomic_fetch_add(&start[at], 0);
    }
    return 0;
}

void mode_churn(bool leaks)
{
    Client client = client_open(0);
    dl_iterate_phdr(fill_tables, NULL);
    for (const char *order = await_order(); order; order = await_order()) {
        if (strcmp(order, "release\n") == 0) {
            CHECK(cu.cuDevicePrimaryCtxRelease(client.device));
        } else {
            run_round(&client);
            if (leaks)
                leak_one_of_each();
        }
        printf("{\"intercepted\": %s, \"heap_bytes\": %zu}\n", json_intercepted(), heap_bytes());
    }
}

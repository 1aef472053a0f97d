/* One rank of a job on several GPUs, whose kernels spin until the other ranks' have arrived. */
#include "puppet.h"

#include "base/clock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    KERNELS_IN_A_LAYER = 4
};

static CUdeviceptr arrivals;
static uint32_t ranks;
static uint32_t awaited;

/* PATH RANKS: the ranks count their arrivals in this file. */
static void join_ranks(void)
{
    int fd = open(next_word(), O_RDWR | O_CREAT, 0600);
    ranks = (uint32_t)next_number();
    require(fd >= 0 && ftruncate(fd, PAGE_BYTES) == 0, "cannot make the ranks' file");
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(page != MAP_FAILED, "cannot map the ranks' file");
    close(fd);
    CUresult (*enrol)(void *, size_t, unsigned) = NULL;
    void *symbol = driver_symbol("cuMemHostRegister_v2");
    memcpy((void *)&enrol, (void *)&symbol, sizeof symbol);
    CHECK(enrol(page, PAGE_BYTES, CLIENT_HOST_ALLOC_MAPPED));
    CHECK(cu.cuMemHostGetDevicePointer(&arrivals, page, 0));
}

/* STEPS LAYERS ITERATIONS TIMEOUT_NS -> wall time.
 * Each layer is some kernels and a collective, and each step ends in a sync. */
static void train(void)
{
    int64_t steps = next_number();
    int64_t layers = next_number();
    uint32_t iterations = (uint32_t)next_number();
    uint64_t timeout_ns = (uint64_t)next_number();
    void *parameters[] = {&arrivals, &awaited, &timeout_ns};
    int64_t began_ns = clock_now_ns();
    for (int64_t step = 0; step < steps; step++) {
        for (int64_t layer = 0; layer < layers; layer++) {
            awaited += ranks;
            queue_work(main_stream, KERNELS_IN_A_LAYER, iterations);
            CHECK(client_launch_single(client.add_one, main_stream, parameters));
            CHECK(client_launch_single(client.wait_flag, main_stream, parameters));
        }
        CHECK(cu.cuStreamSynchronize(main_stream));
    }
    answer(clock_now_ns() - began_ns);
}

const Command collective_commands[] = {{"join_ranks", join_ranks}, {"train", train}, {0}};

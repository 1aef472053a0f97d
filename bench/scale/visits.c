/* Processes that do little but be there. */
#include "modes.h"

#include "base/clock.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ITERATIONS = 25000 /* 50 microseconds on the simulator */
};

/* Many of these share one pipe, so the answer is one short write. */
void mode_start(void)
{
    CUdevice device = 0;
    CUcontext context = NULL;
    client_load_driver();
    CHECK(cu.cuInit(0));
    CHECK(cu.cuDeviceGet(&device, 0));
    CHECK(cu.cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cu.cuCtxSetCurrent(context));
    int64_t made_ns = clock_now_ns();
    int64_t cpu_ns = cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID);
    printf("{\"intercepted\": %s, \"made\": %.6f, \"cpu_ns\": %lld}\n", json_intercepted(),
           (double)made_ns / SECOND_NS, (long long)cpu_ns);
    while (await_order()) {
    }
}

/* It frees nothing, as few programs do. */
static void stay(unsigned period_ms)
{
    Client client = client_open(0);
    CUdeviceptr plain = 0;
    CUdeviceptr pooled = 0;
    CHECK(cu.cuMemAlloc(&plain, 8 * MIB_BYTES));
    CHECK(cu.cuMemAllocAsync(&pooled, MIB_BYTES, NULL));
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    bool first = true;
    do {
        CHECK(client_launch_work(&client, NULL, client.sm_count, ITERATIONS));
        CHECK(cu.cuCtxSynchronize());
        if (first)
            printf("{\"intercepted\": %s}\n", json_intercepted());
        first = false;
    } while (poll(&input, 1, (int)period_ms) <= 0);
}

void mode_visit(unsigned processes, unsigned period_ms)
{
    for (unsigned i = 1; i < processes; i++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            stay(period_ms);
            exit(0);
        }
    }
    stay(period_ms);
    for (int status = 0; wait(&status) > 0;)
        require(status == 0, "end well: a child failed");
}

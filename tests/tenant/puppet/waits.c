/* GPU work that waits for something the program does later. Each answers with its wall time. */
#include "puppet.h"

#include "base/clock.h"

static CUdeviceptr flag;
static uint32_t raised = 1;
static uint64_t timeout_ns;
static void *flag_parameters[] = {&flag, &raised, &timeout_ns};

static void launch_waiter(void)
{
    CHECK(client_launch_single(client.wait_flag, main_stream, flag_parameters));
}

/* THREAD BEHIND BEFORE ITERATIONS TIMEOUT_NS.
 * A kernel from this THREAD (0) or another (1) waits for a flag, with BEHIND kernels queued after
 * it. On another stream, BEFORE kernels run and then one sets the flag. */
static void handshake(void)
{
    bool other_thread = next_number();
    int64_t behind = next_number();
    int64_t before = next_number();
    uint32_t iterations = (uint32_t)next_number();
    timeout_ns = (uint64_t)next_number();
    CUstream other = new_stream();
    flag = new_word();

    int64_t began_ns = clock_now_ns();
    if (other_thread)
        pthread_join(start_thread(launch_waiter), NULL);
    else
        launch_waiter();
    queue_work(main_stream, behind, iterations);
    queue_work(other, before, iterations);
    CHECK(client_launch_single(client.set_flag, other, flag_parameters));
    CHECK(cu.cuCtxSynchronize());
    answer(clock_now_ns() - began_ns);
}

/* Points `flag` at a word that the host can write. */
static _Atomic uint32_t *new_host_flag(void)
{
    void *word = NULL;
    CHECK(cu.cuMemHostAlloc(&word, sizeof(uint32_t), CLIENT_HOST_ALLOC_MAPPED));
    CHECK(cu.cuMemHostGetDevicePointer(&flag, word, 0));
    *(uint32_t *)word = 0;
    return word;
}

/* COUNT ITERATIONS: the stream waits for the host, which first queues COUNT kernels on it. */
static void queue_behind_the_host(void)
{
    int64_t count = next_number();
    uint32_t iterations = (uint32_t)next_number();
    _Atomic uint32_t *word = new_host_flag();
    int64_t began_ns = clock_now_ns();
    CHECK(cu.cuStreamWaitValue32(main_stream, flag, raised, 0));
    queue_work(main_stream, count, iterations);
    *word = raised;
    CHECK(cu.cuCtxSynchronize());
    answer(clock_now_ns() - began_ns);
}

/* ITERATIONS TIMEOUT_NS: after enough work to be held back, waits again and again for a blocking
 * stream, while a later kernel on the legacy stream waits for the host. */
static void wait_beside_the_legacy_stream(void)
{
    uint32_t iterations = (uint32_t)next_number();
    timeout_ns = (uint64_t)next_number();
    _Atomic uint32_t *word = new_host_flag();
    CUstream blocking = NULL;
    CHECK(cu.cuStreamCreate(&blocking, 0));
    queue_work(blocking, 3000, iterations);
    CHECK(cu.cuCtxSynchronize());

    int64_t began_ns = clock_now_ns();
    for (int round = 0; round < 20 && clock_now_ns() - began_ns < (int64_t)timeout_ns; round++) {
        *word = 0;
        queue_work(blocking, 1, iterations);
        CHECK(client_launch_single(client.wait_flag, NULL, flag_parameters));
        CHECK(cu.cuStreamSynchronize(blocking));
        *word = raised;
        CHECK(cu.cuCtxSynchronize());
    }
    answer(clock_now_ns() - began_ns);
}

/* Leaves a kernel on a side stream that waits for the host until the process ends. */
static void block_a_side_stream(void)
{
    CUstream side = new_stream();
    new_host_flag();
    CHECK(client_launch_single(client.empty, side, NULL));
    CHECK(cu.cuStreamWaitValue32(side, flag, raised, 0));
    CHECK(client_launch_single(client.empty, side, NULL));
}

const Command wait_commands[] = {{"handshake", handshake},
                                 {"queue_behind_the_host", queue_behind_the_host},
                                 {"wait_beside_the_legacy_stream", wait_beside_the_legacy_stream},
                                 {"block_a_side_stream", block_a_side_stream},
                                 {0}};

/* A stream capture that stays open while other things go on. */
#include "puppet.h"

#include "base/clock.h"

#include <stdatomic.h>

static CUstream captured;
static CUdeviceptr counter;
static pthread_t bystander;
static atomic_bool bystander_wanted;
static uint32_t bystander_iterations;
static atomic_llong bystander_launches;

/* Launching is allowed during another thread's global capture, and waiting is not. */
static void launch_meanwhile(void)
{
    while (atomic_load(&bystander_wanted)) {
        CHECK(client_launch_work(&client, main_stream, 1, bystander_iterations));
        atomic_fetch_add(&bystander_launches, 1);
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND_NS}, NULL);
    }
}

/* ITERATIONS: a thread launches about once a millisecond until the capture ends. */
static void start_bystander(void)
{
    bystander_iterations = (uint32_t)next_number();
    atomic_store(&bystander_wanted, true);
    bystander = start_thread(launch_meanwhile);
}

static void prepare_capture(void)
{
    captured = new_stream();
    counter = new_word();
}

/* MODE */
static void begin_capture(void)
{
    CHECK(cu.cuStreamBeginCapture(captured, (CUstreamCaptureMode)next_number()));
}

/* COUNT: launches on the stream that is, or will be, captured. Each adds one to the counter. */
static void count_up(void)
{
    void *parameters[] = {&counter};
    for (int64_t left = next_number(); left > 0; left--)
        CHECK(client_launch_single(client.add_one, captured, parameters));
}

/* REPLAYS -> nodes in the graph, the counter after the replays, the bystander's launches */
static void end_capture(void)
{
    CUgraph graph = NULL;
    CUgraphExec runnable = NULL;
    size_t nodes = 0;
    CHECK(cu.cuStreamEndCapture(captured, &graph));
    if (atomic_exchange(&bystander_wanted, false))
        pthread_join(bystander, NULL);
    CHECK(cu.cuGraphGetNodes(graph, NULL, &nodes));
    CHECK(cu.cuGraphInstantiateWithFlags(&runnable, graph, 0));
    for (int64_t left = next_number(); left > 0; left--)
        CHECK(cu.cuGraphLaunch(runnable, captured));
    answer((int64_t)nodes);
    answer(read_word(counter));
    answer(atomic_load(&bystander_launches));
}

const Command capture_commands[] = {
    {"start_bystander", start_bystander}, {"prepare_capture", prepare_capture},
    {"begin_capture", begin_capture},     {"count_up", count_up},
    {"end_capture", end_capture},         {0}};

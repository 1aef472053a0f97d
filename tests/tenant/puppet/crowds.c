/* Loads spread over many streams or threads. Each runs for MILLISECONDS, and answers with the
 * iterations that it finished and its wall time. */
#include "puppet.h"

#include "base/clock.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_STREAMS = 100,
    ERRATIC_ONE_IN = 20,
    ERRATIC_FACTOR = 200
};

static uint32_t iterations;
static int64_t began_ns;
static int64_t until_ns;
static _Atomic int64_t finished;

static void begin(void)
{
    iterations = (uint32_t)next_number();
    began_ns = clock_now_ns();
    until_ns = began_ns + (next_number() * MILLISECOND_NS);
    finished = 0;
}

static void end(void)
{
    CHECK(cu.cuCtxSynchronize());
    answer(finished);
    answer(clock_now_ns() - began_ns);
}

static void fill_card(CUstream stream, uint32_t length)
{
    CHECK(client_launch_work(&client, stream, client.sm_count * BLOCKS_ON_AN_SM, length));
    finished += length;
}

/* STREAMS ITERATIONS MILLISECONDS: kernels that fill the card, so each waits for the others. */
static void round_robin(void)
{
    CUstream streams[MOST_STREAMS];
    int64_t count = next_number();
    require(count > 0 && count <= MOST_STREAMS, "too many streams");
    for (int64_t i = 0; i < count; i++)
        streams[i] = new_stream();
    begin();
    for (int64_t i = 0; clock_now_ns() < until_ns; i++)
        fill_card(streams[i % count], iterations);
    end();
}

static void launch_erratically(void)
{
    static atomic_uint seeds;
    for (unsigned seed = ++seeds; clock_now_ns() < until_ns;)
        fill_card(NULL, iterations * (rand_r(&seed) % ERRATIC_ONE_IN ? 1 : ERRATIC_FACTOR));
}

/* ITERATIONS MILLISECONDS: two threads share the legacy stream, and never wait for it. */
static void two_erratic_threads(void)
{
    begin();
    pthread_t other = start_thread(launch_erratically);
    launch_erratically();
    pthread_join(other, NULL);
    end();
}

/* PERIOD FACTOR ITERATIONS MILLISECONDS: one launch in PERIOD is FACTOR times as long, and a word
 * is read back after each. */
static void rarely_long(void)
{
    int64_t period = next_number();
    uint32_t factor = (uint32_t)next_number();
    CUdeviceptr word = new_word();
    void *host = NULL;
    CHECK(cu.cuMemHostAlloc(&host, sizeof(uint32_t), 0));
    begin();
    for (int64_t i = 1; clock_now_ns() < until_ns; i++) {
        fill_card(main_stream, iterations * (i % period ? 1 : factor));
        CHECK(cu.cuMemcpyDtoHAsync(host, word, sizeof(uint32_t), main_stream));
        CHECK(cu.cuStreamSynchronize(main_stream));
    }
    end();
}

static sem_t warmed_up, queue_is_deep;

static void launch_a_stray(void)
{
    for (int i = 0; i < 5; i++) {
        queue_work(main_stream, 1, 1);
        CHECK(cu.cuStreamSynchronize(main_stream));
    }
    sem_post(&warmed_up);
    sem_wait(&queue_is_deep);
    queue_work(main_stream, 1, 1);
    pause();
}

/* ITERATIONS MILLISECONDS: another thread slips one small, untimed launch into a deep queue, and
 * then stays alive and idle. */
static void one_stray_launch(void)
{
    require(sem_init(&warmed_up, 0, 0) == 0 && sem_init(&queue_is_deep, 0, 0) == 0, "no semaphore");
    pthread_detach(start_thread(launch_a_stray));
    sem_wait(&warmed_up);
    begin();
    for (int i = 0; clock_now_ns() < until_ns; i++) {
        fill_card(main_stream, iterations);
        if (i == 1)
            sem_post(&queue_is_deep);
    }
    end();
}

const Command crowd_commands[] = {{"one_stray_launch", one_stray_launch},
                                  {"round_robin", round_robin},
                                  {"two_erratic_threads", two_erratic_threads},
                                  {"rarely_long", rarely_long},
                                  {0}};

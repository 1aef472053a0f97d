#include "tenant/helper.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/log.h"
#include "base/thread.h"
#include "tenant/gate.h"
#include "tenant/hami/cache.h"
#include "tenant/lane.h"
#include "tenant/memory.h"
#include "tenant/probe.h"
#include "tenant/settle.h"

#include <errno.h>

#define TICK_NS (4 * MILLISECOND_NS)
#define MEMORY_TICK_NS SECOND_NS
#define IDLE_AFTER_NS (100 * MILLISECOND_NS)
#define FINISH_WITHIN_NS (200 * MILLISECOND_NS)

atomic_uint helper_state;

static bool change_state(unsigned from, unsigned to)
{
    return atomic_compare_exchange_strong(&helper_state, &from, to);
}

static void return_purses(void)
{
    for (CUdevice ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        struct device *device = device_peek(ordinal);
        if (device)
            purse_square(&device->purse, true, clock_now_ns());
    }
}

/* Resting lanes send their next launch down the slow path, which wakes us. We then look once more,
 * for work handed over by a thread that still saw us awake. */
static void fall_asleep(void)
{
    if (!change_state(HELPER_AWAKE, HELPER_ASLEEP))
        return;
    pthread_mutex_lock(&meter_lock);
    for (struct lane *lane = lanes; lane; lane = lane->next)
        lane_rest(lane);
    bool unbilled = settle_locked(SETTLE_FINISHED);
    if (!unbilled)
        turns_release(false);
    pthread_mutex_unlock(&meter_lock);
    if (unbilled || gate_is_busy())
        change_state(HELPER_ASLEEP, HELPER_AWAKE);
    else
        return_purses();
    while (atomic_load(&helper_state) == HELPER_ASLEEP)
        futex_wait(&helper_state, HELPER_ASLEEP, cache_tick(clock_now_ns()));
}

/* Returns whether the program is using the GPU. */
static bool tick(int64_t now_ns)
{
    if (now_ns - settled_at_ns() >= TICK_NS / 2) {
        pthread_mutex_lock(&meter_lock);
        settle_locked(SETTLE_FINISHED);
        pthread_mutex_unlock(&meter_lock);
    }
    return now_ns - settled_work_at_ns() < 2 * TICK_NS || gate_is_busy();
}

static void *run(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "tranche");
    int64_t active_ns = clock_now_ns();
    int64_t memory_ticked_ns = active_ns;
    for (int64_t next_ns = INT64_MAX;;) {
        futex_wait(&helper_state, HELPER_AWAKE, clamp_i64(next_ns - clock_now_ns(), 0, TICK_NS));
        if (atomic_load(&helper_state) == HELPER_FINISHING)
            break;
        int64_t now_ns = clock_now_ns();
        /* NVML's figures say nothing about memory that is being moved off the card. */
        if (now_ns - memory_ticked_ns > MEMORY_TICK_NS && session_run_state() < RUN_EVICTING) {
            memory_tick();
            session_check_records();
            memory_ticked_ns = now_ns;
        }
        next_ns = min_i64(turns_tick(now_ns), probes_tick(now_ns));
        cache_tick(now_ns);
        if (tick(now_ns)) {
            active_ns = now_ns;
        } else if (now_ns - active_ns > IDLE_AFTER_NS) {
            fall_asleep();
            active_ns = clock_now_ns();
        }
    }
    pthread_mutex_lock(&meter_lock);
    settle_locked(SETTLE_ALL);
    turns_release(true);
    pthread_mutex_unlock(&meter_lock);
    return_purses();
    cache_finish();
    atomic_store(&helper_state, HELPER_GONE);
    futex_wake_all(&helper_state);
    return NULL;
}

static void start(void)
{
    int saved_errno = errno;
    pthread_t thread;
    errno = thread_start(&thread, run, NULL);
    if (errno == 0) {
        pthread_detach(thread);
    } else {
        log_line(LOG_WARN, "cannot start a thread (%m); limits hold, but GPU time is billed late");
        atomic_store(&helper_state, HELPER_GONE);
    }
    errno = saved_errno;
}

void helper_wake_slowly(void)
{
    if (change_state(HELPER_UNBORN, HELPER_AWAKE))
        start();
    else if (change_state(HELPER_ASLEEP, HELPER_AWAKE))
        futex_wake_all(&helper_state);
}

void helper_hurry(void)
{
    if (atomic_load(&helper_state) == HELPER_AWAKE)
        futex_wake_all(&helper_state);
}

void helper_finish(void)
{
    unsigned state = atomic_load(&helper_state);
    while (state < HELPER_FINISHING &&
           !atomic_compare_exchange_weak(&helper_state, &state,
                                         state == HELPER_UNBORN ? HELPER_GONE : HELPER_FINISHING)) {
    }
    futex_wake_all(&helper_state);
    int64_t until_ns = clock_now_ns() + FINISH_WITHIN_NS;
    for (int64_t left_ns = FINISH_WITHIN_NS;
         left_ns > 0 && atomic_load(&helper_state) == HELPER_FINISHING;
         left_ns = until_ns - clock_now_ns())
        futex_wait(&helper_state, HELPER_FINISHING, left_ns);
}

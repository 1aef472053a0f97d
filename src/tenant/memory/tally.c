#include "tenant/memory/tally.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/context.h"
#include "tenant/lane.h"
#include "tenant/memory/eviction.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/virtual.h"
#include "tenant/memory/witness.h"

#define NAP_NS (20 * MICROSECOND_NS)

enum {
    MOST_TRIES = 16
};

struct tally *tally_of(const struct device *device)
{
    static struct tally tallies[MOST_DEVICES];
    return &tallies[device->ordinal];
}

static struct book copy_book(const struct device *device)
{
    book_lock();
    virtual_refresh();
    struct book copy = *book_of(device);
    book_unlock();
    return copy;
}

/* A figure less the known memory, given the book from before it was read. */
static struct range less_known(const struct device *device, uint64_t figure_bytes,
                               const struct book *before, uint64_t own_bytes)
{
    pools_refresh();
    graph_memory_refresh();
    const struct book *now = book_of(device);
    uint64_t less_bytes =
        now->fallen_bytes - before->fallen_bytes + now->freeing_bytes + arena_freeing_bytes(device);
    int64_t more_bytes = as_signed(now->risen_bytes - before->risen_bytes) +
                         as_signed(now->reserved_bytes - own_bytes);
    int64_t rest_bytes = as_signed(figure_bytes) - as_signed(before->known_bytes);
    uint64_t slack_bytes = now->begun_draw_bytes - before->ended_draw_bytes;
    /* Another thread's synchronise may have let go of what a free not yet noted has queued, and a
     * context's end of anything. */
    if (now->endings || atomic_load(&pending_calls_begun) != pending_calls_ended)
        slack_bytes += now->known_bytes + now->measured_bytes;
    return (struct range){rest_bytes - more_bytes, rest_bytes + as_signed(less_bytes),
                          as_signed(slack_bytes)};
}

/* A context that is not the thread's own is entered only while no other thread can destroy it. */
static bool ask_card(CUcontext context, uint64_t *used_bytes)
{
    CUcontext current = NULL;
    bool foreign = driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != context;
    if (foreign)
        pthread_mutex_lock(&meter_lock);
    struct visit visit;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    bool ok = (!foreign || context_is_usable(context)) && visit_begin(&visit, context);
    if (ok) {
        ok = driver.cuMemGetInfo_v2(&free_bytes, &total_bytes) == CUDA_SUCCESS;
        visit_end(&visit);
    }
    if (foreign)
        pthread_mutex_unlock(&meter_lock);
    *used_bytes = excess_u64(total_bytes, free_bytes);
    return ok;
}

/* Whether another thread has settled since, by what may be a later reading than ours. */
static bool is_stale(const struct device *device, const struct book *before)
{
    return book_of(device)->settlements != before->settlements;
}

/* With no NVML to settle a doubt later, it is worth waiting a moment for other threads' calls. */
bool tally_lock_with_card(struct place place, uint64_t own_bytes, struct range *unknown)
{
    for (int tries = 1;; tries++) {
        struct book before = copy_book(place.device);
        uint64_t used_bytes = 0;
        bool ok = ask_card(place.context, &used_bytes);
        book_lock();
        *unknown = less_known(place.device, used_bytes, &before, own_bytes);
        bool stale = is_stale(place.device, &before);
        bool wide =
            !range_is_exact(*unknown) && session_has_quota() && !witness_is_known(place.device);
        if (!ok || !(stale || wide) || tries == MOST_TRIES)
            return ok && !stale;
        book_unlock();
        clock_sleep_ns(stale ? 0 : NAP_NS);
    }
}

/* The driver does not lock NVML with the process, and its figure then covers only what happens to
 * be on the card. *doubtful says that a second reading may do. */
static bool ask_witness(struct device *device, struct gauge *gauge, uint64_t *bytes, bool *doubtful)
{
    uint32_t began = eviction_clock();
    bool ok = !eviction_is_on() && witness_read(device, gauge, bytes) && !eviction_is_on();
    *doubtful = eviction_clock() != began;
    return ok;
}

bool tally_lock_with_witness(struct device *device, struct gauge *gauge, uint64_t own_bytes,
                             struct range *measured)
{
    struct book before;
    uint64_t bytes = 0;
    bool ok = false;
    bool doubtful = false;
    for (int tries = 1;; tries++) {
        before = copy_book(device);
        ok = ask_witness(device, gauge, &bytes, &doubtful);
        book_lock();
        if (!ok || !(doubtful || is_stale(device, &before)) || tries == MOST_TRIES)
            break;
        book_unlock();
    }
    *measured = less_known(device, bytes + before.exported_bytes, &before, own_bytes);
    const struct book *now = book_of(device);
    measured->high +=
        as_signed(now->deferred_bytes + excess_u64(now->exported_bytes, before.exported_bytes));
    measured->low -= as_signed(excess_u64(before.exported_bytes, now->exported_bytes));
    ok = ok && !doubtful && !is_stale(device, &before);
    if (ok)
        tally_of(device)->trusted_bytes = 0;
    tally_of(device)->in_doubt = ok ? !range_is_exact(*measured) : witness_is_known(device);
    return ok;
}

struct range tally_others(const struct device *device, struct range unknown)
{
    int64_t bytes = tally_measured_bytes(device);
    return range_minus(unknown, (struct range){bytes, bytes, 0});
}

int64_t tally_settle(struct place place, int64_t bytes)
{
    int64_t change_bytes = bytes - tally_measured_bytes(place.device);
    struct home *home = home_find(place.context);
    if (home)
        home->measured_bytes = (uint64_t)max_i64(as_signed(home->measured_bytes) + change_bytes, 0);
    book_set_measured(place.device, (uint64_t)bytes);
    return change_bytes;
}

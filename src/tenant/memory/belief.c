#include "tenant/memory/belief.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"

#define LEAST_WATCH_NS (1 * MILLISECOND_NS)
#define LEAST_LARGE_WATCH_NS (10 * MILLISECOND_NS)
#define MOST_WATCH_NS (100 * MILLISECOND_NS)
#define WATCH_NAP_NS (100 * MICROSECOND_NS)
#define RESTLESS_NS (250 * MILLISECOND_NS)

/* A neighbour that was busy during a call is likely to be busy for as long after it. */
static bool card_stays_still(const struct measure *measure, int64_t least_ns)
{
    int64_t now_ns = clock_now_ns();
    int64_t until_ns = now_ns + clamp_i64(now_ns - measure->began_ns, least_ns, MOST_WATCH_NS);
    struct range first;
    bool still = tally_lock_with_card(measure->place, measure->reserved_bytes, &first);
    book_unlock();
    while (still && clock_now_ns() < until_ns) {
        clock_sleep_ns(WATCH_NAP_NS);
        struct range next;
        still = tally_lock_with_card(measure->place, measure->reserved_bytes, &next) &&
                next.low <= first.high && first.low <= next.high;
        book_unlock();
    }
    return still;
}

static void warn_once(uint64_t bytes)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (session_has_quota() && !atomic_flag_test_and_set(&reported))
        log_line(LOG_WARN,
                 "%s of GPU memory went while this program loaded code and another was "
                 "allocating. NVML does not say whose it is, so the quota does not count it",
                 format_bytes(bytes).text);
}

void belief_note_others(struct tally *tally, struct range others)
{
    int64_t now_ns = clock_now_ns();
    bool moved = others.low > tally->others.high || others.high < tally->others.low;
    if (moved && now_ns - tally->ended_ns < LEAST_LARGE_WATCH_NS &&
        others.low > as_signed(ALONE_BYTES))
        tally->restless_until_ns = now_ns + RESTLESS_NS;
}

bool belief_holds(const struct measure *measure, int64_t surprise_bytes)
{
    struct tally *tally = tally_of(measure->place.device);
    const struct forecast *forecast = &measure->forecast;
    uint64_t bytes = distance(surprise_bytes, 0);
    bool large = bytes > SUNDRIES_BYTES;
    book_lock();
    bool alone = tally->others.high <= as_signed(ALONE_BYTES);
    bool restless = clock_now_ns() < tally->restless_until_ns;
    uint64_t returnable_bytes = tally->loaded_bytes + measure->reserved_bytes;
    book_unlock();

    /* Else a neighbour's frees would lift the quota by any amount. */
    bool returnable = surprise_bytes > 0 || alone || bytes <= returnable_bytes;
    /* The driver grows by single blocks. A neighbour's are believed both ways, and cancel out. */
    if (returnable && bytes <= BLOCK_BYTES)
        return true;
    bool possible = returnable &&
                    bytes <= (surprise_bytes < 0 ? forecast->most_less_bytes
                                                 : forecast->most_more_bytes + measure->heap_bytes);
    if (possible && ((alone && !large) || (!session_has_quota() && !restless)))
        return true;
    if (possible && !restless &&
        card_stays_still(measure, large ? LEAST_LARGE_WATCH_NS : LEAST_WATCH_NS))
        return true;
    book_lock();
    if (!restless || !possible)
        tally->restless_until_ns = clock_now_ns() + RESTLESS_NS;
    book_unlock();
    if (possible && large && surprise_bytes > 0)
        warn_once(bytes);
    return false;
}

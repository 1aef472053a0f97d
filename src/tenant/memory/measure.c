#include "tenant/memory/measure.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "tenant/capture.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/room.h"
#include "tenant/memory/witness.h"

/* Changes that add up to less are taken on trust, since opening NVML takes milliseconds. */
#define TRUSTED_BYTES (6 * MIB_BYTES)
#define CHECK_EVERY_NS (100 * MILLISECOND_NS)
#define LEAST_WATCH_NS (10 * MILLISECOND_NS)
#define MOST_WATCH_NS (100 * MILLISECOND_NS)
#define WATCH_NAP_NS (200 * MICROSECOND_NS)

/* Other threads take and free memory while a figure is read, so what follows from it is a range. */
struct range {
    int64_t low, high;
};

/* Under session.lock. */
static struct tally {
    int open;            /* measured calls under way */
    struct range others; /* what the rest of the card used when they began, or one last ended */
    bool has_others;
    struct range checked_others; /* and when the book was last known to be right */
    uint64_t trusted_bytes;      /* since then */
    int64_t checked_ns;
} tallies[MOST_DEVICES];

static int64_t as_signed(uint64_t bytes)
{
    return (int64_t)min_u64(bytes, FORECAST_ANY_BYTES);
}

static int64_t nearest_in(struct range range, int64_t bytes)
{
    return max_i64(clamp_i64(bytes, range.low, range.high), 0);
}

static struct range minus(struct range a, struct range b)
{
    return (struct range){a.low - b.high, a.high - b.low};
}

static struct book copy_book(const struct device *device)
{
    book_lock();
    struct book copy = *book_of(device);
    book_unlock();
    return copy;
}

/* A figure less the known memory, given the book from before it was read. Needs session.lock. */
static struct range less_known(const struct device *device, uint64_t figure_bytes,
                               const struct book *before, uint64_t own_reserved_bytes)
{
    pools_refresh();
    graph_memory_refresh();
    const struct book *now = book_of(device);
    int64_t known_bytes = as_signed(before->known_bytes);
    struct range known = {
        known_bytes - as_signed(now->fallen_bytes - before->fallen_bytes + now->freeing_bytes),
        known_bytes + as_signed(now->risen_bytes - before->risen_bytes) +
            as_signed(now->reserved_bytes - own_reserved_bytes)};
    return minus((struct range){as_signed(figure_bytes), as_signed(figure_bytes)}, known);
}

static bool read_card(CUcontext context, uint64_t *used_bytes)
{
    struct visit visit;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (!visit_begin(&visit, context))
        return false;
    CUresult result = driver.cuMemGetInfo_v2(&free_bytes, &total_bytes);
    visit_end(&visit);
    *used_bytes = excess_u64(total_bytes, free_bytes);
    return result == CUDA_SUCCESS;
}

/* What the card holds beside our known memory. It takes session.lock, also when it fails. */
static bool read_unknown(struct place place, uint64_t own_reserved_bytes, struct range *unknown)
{
    struct book before = copy_book(place.device);
    uint64_t used_bytes = 0;
    bool ok = read_card(place.context, &used_bytes);
    book_lock();
    *unknown = less_known(place.device, used_bytes, &before, own_reserved_bytes);
    return ok;
}

static int64_t measured_bytes(const struct device *device)
{
    return as_signed(book_of(device)->measured_bytes);
}

static struct range less_measured(struct range unknown, const struct device *device)
{
    return minus(unknown, (struct range){measured_bytes(device), measured_bytes(device)});
}

/* Needs session.lock, and returns the change. */
static int64_t settle(struct place place, int64_t bytes, bool launches)
{
    int64_t change_bytes = bytes - measured_bytes(place.device);
    struct home *home = home_find(place.context);
    if (home) {
        home->measured_bytes = (uint64_t)max_i64(as_signed(home->measured_bytes) + change_bytes, 0);
        if (launches && change_bytes >= as_signed(home->heap_bytes))
            home_set_heap(home, 0);
    }
    book_set_measured(place.device, (uint64_t)bytes);
    return change_bytes;
}

/* It takes session.lock, also when it fails. */
static bool read_witness(struct device *device, struct gauge *gauge, uint64_t own_reserved_bytes,
                         struct range *measured)
{
    struct book before = copy_book(device);
    uint64_t bytes = 0;
    bool ok = witness_read(device, gauge, &bytes);
    book_lock();
    *measured = less_known(device, bytes, &before, own_reserved_bytes);
    measured->high += as_signed(book_of(device)->deferred_bytes);
    if (ok)
        tallies[device->ordinal].trusted_bytes = 0;
    return ok;
}

/* Returns the change. A call under way in another thread measures from `others`, which must not
 * come to count the change a second time. */
static int64_t settle_by_witness(struct place place, struct gauge *gauge, uint64_t reserved_bytes)
{
    struct tally *tally = &tallies[place.device->ordinal];
    struct range range;
    bool ok = read_witness(place.device, gauge, reserved_bytes, &range);
    int64_t guess_bytes = measured_bytes(place.device) + as_signed(reserved_bytes);
    int64_t change_bytes = ok ? settle(place, nearest_in(range, guess_bytes), false) : 0;
    if (change_bytes)
        tally->has_others = false;
    book_unlock();
    if (ok && place.context) {
        if (read_unknown(place, reserved_bytes, &range))
            tally->checked_others = less_measured(range, place.device);
        book_unlock();
    }
    return change_bytes;
}

uint64_t measure_new_context(struct place place, struct gauge *gauge, uint64_t reserved_bytes)
{
    return (uint64_t)max_i64(settle_by_witness(place, gauge, reserved_bytes), 0);
}

void measure_assume(struct place place, uint64_t bytes)
{
    book_lock();
    settle(place, measured_bytes(place.device) + as_signed(bytes), false);
    book_unlock();
}

static uint64_t reservation(const struct measure *measure)
{
    return (uint64_t)max_i64(measure->forecast.bytes, 0);
}

static bool is_beyond_grace(struct device *device)
{
    if (!session.has_quota)
        return false;
    book_lock();
    bool beyond = book_tightest(device).room_bytes < -(int64_t)GRACE_BYTES;
    book_unlock();
    return beyond;
}

/* Makes up for an overrun from what pools keep spare, if that can be done. */
static bool stays_within_grace(struct device *device)
{
    if (!is_beyond_grace(device))
        return true;
    if (room_find(device, 1))
        room_release(device, 1);
    return !is_beyond_grace(device);
}

CUresult measure_begin(struct measure *measure, struct place place, struct forecast forecast)
{
    *measure = (struct measure){.place = place, .forecast = forecast};
    struct device *device = place.device;
    if (!device)
        return CUDA_SUCCESS;
    struct request request = {device, reservation(measure), forecast.purpose, 0};
    if (!room_reserve(request))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (forecast.optional && request.bytes == 0 && !stays_within_grace(device))
        return room_refuse(request);

    struct tally *tally = &tallies[device->ordinal];
    struct range unknown;
    bool ok = read_unknown(place, request.bytes, &unknown);
    if (tally->open++ == 0 || !tally->has_others) {
        tally->others = less_measured(unknown, device);
        tally->has_others = ok;
    }
    book_unlock();
    measure->began_ns = clock_now_ns();
    return CUDA_SUCCESS;
}

void measure_begin_undoing(struct measure *measure)
{
    measure_begin(measure, measure->place,
                  (struct forecast){.most_less_bytes = (uint64_t)max_i64(measure->grown_bytes, 0)});
}

/* A neighbour that was busy during a call is likely to be busy for as long after it. */
static bool card_stays_still(const struct measure *measure)
{
    int64_t now_ns = clock_now_ns();
    int64_t until_ns =
        now_ns + clamp_i64(now_ns - measure->began_ns, LEAST_WATCH_NS, MOST_WATCH_NS);
    struct range first;
    bool still = read_unknown(measure->place, reservation(measure), &first);
    book_unlock();
    while (still && clock_now_ns() < until_ns) {
        clock_sleep_ns(WATCH_NAP_NS);
        struct range next;
        still = read_unknown(measure->place, reservation(measure), &next) &&
                next.low - first.high <= as_signed(TRUSTED_BYTES) &&
                first.low - next.high <= as_signed(TRUSTED_BYTES);
        book_unlock();
    }
    return still;
}

/* With nothing but the card's figure to go by. */
static bool is_believable(const struct measure *measure, int64_t surprise_bytes,
                          uint64_t heap_bytes)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    const struct forecast *forecast = &measure->forecast;
    uint64_t size_bytes = (uint64_t)max_i64(surprise_bytes, -surprise_bytes);
    if (size_bytes >
        (surprise_bytes < 0 ? forecast->most_less_bytes : forecast->most_more_bytes + heap_bytes))
        return false;
    if (size_bytes <= SUNDRIES_BYTES || card_stays_still(measure))
        return true;
    if (surprise_bytes > 0 && session.has_quota && !atomic_flag_test_and_set(&reported))
        log_line(LOG_WARN,
                 "%s of GPU memory went while this program loaded code and another was "
                 "allocating. NVML does not say whose it is, so the quota does not count it",
                 format_bytes(size_bytes).text);
    return false;
}

/* Charges what the call took, and leaves session.lock held. */
static void charge(struct measure *measure, int64_t expected_bytes)
{
    struct place place = measure->place;
    struct tally *tally = &tallies[place.device->ordinal];
    struct range unknown;
    bool read = read_unknown(place, reservation(measure), &unknown) && tally->has_others;
    int64_t guess_bytes = max_i64(measured_bytes(place.device) + expected_bytes, 0);
    struct range implied = minus(unknown, tally->others);
    int64_t surprise_bytes = read ? nearest_in(implied, guess_bytes) - guess_bytes : 0;
    const struct home *home = home_find(place.context);
    uint64_t heap_bytes = home && measure->forecast.launches ? home->heap_bytes : 0;
    tally->trusted_bytes += (uint64_t)max_i64(surprise_bytes, -surprise_bytes);

    bool believed = true;
    if (surprise_bytes != 0 || !read) {
        bool doubt = !read || tally->trusted_bytes > TRUSTED_BYTES;
        struct range witnessed;
        book_unlock();
        if (doubt && read_witness(place.device, NULL, reservation(measure), &witnessed)) {
            implied = witnessed;
            read = true;
        } else {
            if (doubt)
                book_unlock();
            believed = read && is_believable(measure, surprise_bytes, heap_bytes);
            book_lock();
        }
        guess_bytes = max_i64(measured_bytes(place.device) + expected_bytes, 0);
    }
    measure->grown_bytes = settle(place, believed ? nearest_in(implied, guess_bytes) : guess_bytes,
                                  measure->forecast.launches);
    /* What we did not believe may belong to another thread's call. */
    if (believed && read && tally->has_others)
        tally->others = less_measured(unknown, place.device);
}

bool measure_end(struct measure *measure, bool succeeded)
{
    struct device *device = measure->place.device;
    if (!device)
        return true;
    charge(measure, succeeded ? measure->forecast.bytes : 0);
    tallies[device->ordinal].open--;
    book_unreserve(device, reservation(measure));
    book_unlock();

    if (!succeeded || !measure->forecast.optional || measure->grown_bytes <= 0 ||
        stays_within_grace(device))
        return true;
    room_refuse((struct request){
        .device = device, .bytes = (uint64_t)measure->grown_bytes, measure->forecast.purpose});
    return false;
}

static bool check_is_due(struct device *device, enum check check)
{
    struct tally *tally = &tallies[device->ordinal];
    int64_t now_ns = clock_now_ns();
    book_lock();
    /* What a measured call has taken so far is for that call to answer for. */
    bool due =
        tally->open == 0 && (check == CHECK_NOW || now_ns - tally->checked_ns >= CHECK_EVERY_NS);
    if (due)
        tally->checked_ns = now_ns;
    book_unlock();
    return due;
}

void measure_check(struct device *device, enum check check)
{
    struct tally *tally = &tallies[device->ordinal];
    struct place place = {.device = device};
    if (check == CHECK_IF_CHEAP ? !witness_is_at_hand(device) : !session.has_quota)
        return;
    if (!check_is_due(device, check))
        return;
    if (check == CHECK_IF_CHEAP || place_of(NULL, &place) != CUDA_SUCCESS ||
        place.device != device) {
        if (witness_is_at_hand(device))
            settle_by_witness((struct place){.device = device}, NULL, 0);
        return;
    }

    struct range unknown;
    bool read = read_unknown(place, 0, &unknown);
    int64_t bytes = measured_bytes(device);
    int64_t off_bytes = nearest_in(minus(unknown, tally->checked_others), bytes) - bytes;
    bool moved = read && max_i64(off_bytes, -off_bytes) > as_signed(TRUSTED_BYTES);
    /* Whoever else is there, we hold no more than the card does. */
    int64_t most_bytes = max_i64(unknown.high + as_signed(book_of(device)->deferred_bytes), 0);
    if (read && bytes > most_bytes)
        settle(place, most_bytes, false);
    book_unlock();
    if (moved)
        settle_by_witness(place, NULL, 0);
}

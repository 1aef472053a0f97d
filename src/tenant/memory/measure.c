#include "tenant/memory/measure.h"

#include "base/clock.h"
#include "tenant/memory/await.h"
#include "tenant/memory/belief.h"
#include "tenant/memory/room.h"
#include "tenant/memory/witness.h"

static bool is_beyond_grace(struct device *device)
{
    return room_look(device).room_bytes < -(int64_t)GRACE_BYTES;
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

static void end_turn(const struct measure *measure)
{
    if (measure->forecast.has_stack_turn)
        atomic_store(&tally_of(measure->place.device)->stack_turn_taken, false);
}

CUresult measure_begin(struct measure *measure, struct place place, struct forecast forecast)
{
    struct device *device = place.device;
    struct request request = {device, (uint64_t)max_i64(forecast.bytes, 0), forecast.purpose, 0};
    request.bytes = max_u64(request.bytes, forecast.least_room_bytes);
    *measure =
        (struct measure){.place = place, .forecast = forecast, .reserved_bytes = request.bytes};
    if (!device)
        return CUDA_SUCCESS;
    bool fits = request.bytes ? room_find(device, request.bytes)
                              : !forecast.optional || stays_within_grace(device);
    if (!fits) {
        end_turn(measure);
        return room_refuse(request);
    }

    /* The call may synchronise, and what the driver then gives back would hide what it took. */
    await_idle_streams(false);
    struct tally *tally = tally_of(device);
    struct range unknown;
    bool read = tally_lock_with_card(place, request.bytes, &unknown);
    if (tally->open++ == 0 || !tally->has_others) {
        if (read && tally->has_others)
            belief_note_others(tally, tally_others(device, unknown));
        tally->others = tally_others(device, unknown);
        tally->has_others = read;
    }
    const struct home *home = home_find(place.context);
    measure->heap_bytes = home && forecast.launches ? home->heap_bytes : 0;
    measure->measured_before_bytes = tally_measured_bytes(device);
    book_unlock();
    measure->began_ns = clock_now_ns();
    return CUDA_SUCCESS;
}

void measure_begin_undoing(struct measure *measure)
{
    measure_begin(measure, measure->place,
                  (struct forecast){.most_less_bytes = (uint64_t)max_i64(measure->grown_bytes, 0),
                                    .revise = measure->forecast.revise});
}

static int64_t guess_bytes(const struct device *device, int64_t expected_bytes)
{
    return max_i64(tally_measured_bytes(device) + expected_bytes, 0);
}

/* Finds the range in which our measured memory lies, and returns with session.lock held. False when
 * there is nothing to go by but the forecast. */
static bool lock_with_range(const struct measure *measure, int64_t expected_bytes,
                            struct range *unknown, struct range *range)
{
    struct device *device = measure->place.device;
    struct tally *tally = tally_of(device);
    bool read =
        tally_lock_with_card(measure->place, measure->reserved_bytes, unknown) && tally->has_others;
    *range = range_minus(*unknown, tally->others);
    tally->has_others = read;
    tally->in_doubt |= !read || !range_is_exact(*range);
    int64_t guess = guess_bytes(device, expected_bytes);
    int64_t surprise_bytes = range_nearest(*range, guess) - guess;
    /* Other threads' calls can make the range wide enough to hide what this one took. */
    bool vague = range->high - range->low > as_signed(TRUSTED_BYTES) && session_has_quota() &&
                 witness_is_known(device);
    if (read && surprise_bytes == 0 && !vague)
        return true;

    tally->trusted_bytes += read ? distance(surprise_bytes, 0) : 0;
    uint64_t settlements = book_of(device)->settlements;
    bool trusted = read && !vague && !measure->forecast.ends_context &&
                   tally->trusted_bytes <= TRUSTED_BYTES &&
                   tally->others.high <= as_signed(ALONE_BYTES) && !witness_is_at_hand(device);
    book_unlock();
    if (!trusted) {
        struct range witnessed;
        if (tally_lock_with_witness(device, NULL, measure->reserved_bytes, &witnessed)) {
            /* Where NVML leaves a doubt, growth that the card shows is taken to be ours. */
            if (read && surprise_bytes > 0)
                witnessed.low = range_nearest(witnessed, guess + surprise_bytes);
            *range = witnessed;
            return true;
        }
        book_unlock();
    }
    bool believed = read && belief_holds(measure, surprise_bytes);
    book_lock();
    tally->in_doubt |= !trusted || !range_is_exact(*range);
    /* Another thread that settled meanwhile has taken this change into account, or passed it over.
     */
    return believed && book_of(device)->settlements == settlements;
}

/* The growth is counted from the call's start, since another thread's call may have found it. */
static void notice_heap(const struct measure *measure, int64_t expected_bytes, int64_t bytes)
{
    struct home *home = measure->heap_bytes ? home_find(measure->place.context) : NULL;
    int64_t unforecast_bytes = bytes - measure->measured_before_bytes - expected_bytes;
    if (home && unforecast_bytes > 0 &&
        (uint64_t)unforecast_bytes + TRUSTED_BYTES >= measure->heap_bytes)
        home_set_heap(home, 0);
}

static void charge(struct measure *measure, int64_t expected_bytes)
{
    struct device *device = measure->place.device;
    struct tally *tally = tally_of(device);
    struct range unknown;
    struct range range;
    bool found = lock_with_range(measure, expected_bytes, &unknown, &range);
    int64_t guess = guess_bytes(device, expected_bytes);
    int64_t bytes = found ? range_nearest(range, guess) : guess;
    /* It may be the doing of a call under way in another thread, as with an import. */
    tally->in_doubt |= bytes != guess && witness_is_at_hand(device);
    notice_heap(measure, expected_bytes, bytes);
    measure->grown_bytes = tally_settle(measure->place, bytes);
    int64_t loaded_bytes = measure->grown_bytes - (measure->forecast.revise ? expected_bytes : 0);
    tally->loaded_bytes = (uint64_t)max_i64(as_signed(tally->loaded_bytes) + loaded_bytes, 0);
    /* What we did not believe may belong to another thread's call. */
    if (found)
        tally->others = tally_others(device, unknown);
    tally->open--;
    end_turn(measure);
    tally->ended_ns = clock_now_ns();
    book_unreserve(device, measure->reserved_bytes);
    book_unlock();
}

bool measure_end(struct measure *measure, bool succeeded)
{
    struct device *device = measure->place.device;
    const struct forecast *forecast = &measure->forecast;
    if (!device)
        return true;
    await_idle_streams(false);
    if (forecast->revise)
        charge(measure, forecast->revise(measure->place));
    else
        charge(measure, succeeded ? forecast->bytes : 0);

    if (!forecast->optional && measure->grown_bytes > 0)
        room_report_excess(device);
    if (!succeeded || !forecast->optional || measure->grown_bytes <= 0 ||
        stays_within_grace(device))
        return true;
    room_refuse((struct request){device, (uint64_t)measure->grown_bytes, forecast->purpose, 0});
    return false;
}

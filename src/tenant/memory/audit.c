#include "tenant/memory/audit.h"

#include "base/clock.h"
#include "tenant/memory/eviction.h"
#include "tenant/memory/room.h"
#include "tenant/memory/witness.h"

#define AUDIT_EVERY_NS (100 * MILLISECOND_NS)

/* Returns whether we are alone on the card. */
static bool note_others(struct place place, uint64_t own_bytes)
{
    struct range unknown;
    bool read = tally_lock_with_card(place, own_bytes, &unknown);
    struct range others = tally_others(place.device, unknown);
    if (read)
        tally_of(place.device)->audited_others = others;
    book_unlock();
    return read && others.low >= 0 && others.high <= as_signed(ALONE_BYTES);
}

/* The card is read first, so that what changes after NVML's answer shows at the next audit. Once
 * NVML is at hand, every audit asks it in any case. */
static struct finding settle_by_witness(struct place place, struct gauge *gauge,
                                        uint64_t expected_bytes, uint64_t own_bytes)
{
    struct range unknown = {0};
    bool card_read = false;
    if (place.context && !witness_is_at_hand(place.device)) {
        card_read = tally_lock_with_card(place, own_bytes, &unknown);
        book_unlock();
    }
    struct range range;
    bool read = tally_lock_with_witness(place.device, gauge, own_bytes, &range);
    int64_t guess_bytes = tally_measured_bytes(place.device) + as_signed(expected_bytes);
    int64_t change_bytes = read ? tally_settle(place, range_nearest(range, guess_bytes)) : 0;
    /* A call under way in another thread must not find this change a second time. And it may be
     * that call's doing, as with an import, so the next audit looks again. */
    if (change_bytes) {
        tally_of(place.device)->has_others = false;
        tally_of(place.device)->in_doubt |= expected_bytes == 0;
    }
    if (read && card_read)
        tally_of(place.device)->audited_others = tally_others(place.device, unknown);
    book_unlock();
    if (change_bytes > 0 && expected_bytes == 0)
        room_report_excess(place.device);
    return (struct finding){(uint64_t)max_i64(change_bytes, 0), range_is_exact(range)};
}

struct finding audit_new_context(struct place place, struct gauge *gauge, uint64_t expected_bytes,
                                 uint64_t reserved_bytes)
{
    return settle_by_witness(place, gauge, expected_bytes, reserved_bytes);
}

uint64_t audit_unexplained_bytes(struct place place, uint64_t reserved_bytes)
{
    struct range unknown;
    bool read = tally_lock_with_card(place, reserved_bytes, &unknown);
    int64_t bytes = tally_others(place.device, unknown).high;
    book_unlock();
    return read ? (uint64_t)max_i64(bytes, 0) : 0;
}

struct finding audit_assume(struct place place, uint64_t bytes, uint64_t reserved_bytes)
{
    book_lock();
    tally_settle(place, tally_measured_bytes(place.device) + as_signed(bytes));
    tally_of(place.device)->has_others = false;
    book_unlock();
    return (struct finding){bytes, note_others(place, reserved_bytes)};
}

bool audit_shows_deferred_gone(struct device *device)
{
    struct range measured;
    bool read = tally_lock_with_witness(device, NULL, 0, &measured);
    /* The top of the range is what follows if it is gone. */
    bool gone = read && measured.high <= tally_measured_bytes(device);
    book_unlock();
    return gone;
}

/* What a measured call has taken so far is for that call to answer for. */
static bool is_due(struct tally *tally, enum audit when)
{
    int64_t now_ns = clock_now_ns();
    book_lock();
    bool due =
        tally->open == 0 && (when == AUDIT_NOW || now_ns - tally->audited_ns >= AUDIT_EVERY_NS ||
                             (when == AUDIT_IF_IN_DOUBT && tally->in_doubt));
    if (due)
        tally->audited_ns = now_ns;
    book_unlock();
    return due;
}

/* NVML is opened only if the card's figure has moved in a way that the book does not explain. */
static void audit_in(struct place place)
{
    struct tally *tally = tally_of(place.device);
    struct range unknown;
    bool read = tally_lock_with_card(place, 0, &unknown);
    int64_t bytes = tally_measured_bytes(place.device);
    int64_t implied_bytes = range_nearest(range_minus(unknown, tally->audited_others), bytes);
    bool doubt = !read || tally->in_doubt || distance(implied_bytes, bytes) > TRUSTED_BYTES ||
                 witness_is_at_hand(place.device);
    /* Whoever else is there, we hold no more than the card does. */
    int64_t most_bytes =
        unknown.high + unknown.slack + as_signed(book_of(place.device)->deferred_bytes);
    if (read && bytes > most_bytes) {
        tally_settle(place, max_i64(most_bytes, 0));
        tally->has_others = false;
        doubt = true;
    }
    book_unlock();
    if (doubt)
        settle_by_witness(place, NULL, 0, 0);
}

void audit(struct device *device, enum audit when)
{
    struct place place = {0};
    if (!(when == AUDIT_IF_CHEAP ? witness_is_at_hand(device) : session_has_quota()) ||
        eviction_is_on() || !is_due(tally_of(device), when))
        return;
    if (when != AUDIT_IF_CHEAP && place_of(NULL, &place) == CUDA_SUCCESS && place.device == device)
        audit_in(place);
    else if (witness_is_at_hand(device))
        settle_by_witness((struct place){.device = device}, NULL, 0, 0);
}

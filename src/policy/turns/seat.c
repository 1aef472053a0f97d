#include "policy/turns/seat.h"

#include "base/hash.h"

#include <string.h>

/* A later layout takes another seed, and so passes for garbage here. */
#define CHECK_SEED UINT64_C(0x3174616573) /* "seat1" */
/* A seat may have been written after we read the clock. */
#define AHEAD_NS SEAT_PRESENT_NS

static uint64_t check_of(const struct seat *seat)
{
    uint64_t words[sizeof *seat / sizeof(uint64_t)];
    memcpy(words, seat, sizeof words);
    uint64_t check = CHECK_SEED;
    for (size_t i = 1; i < COUNT_OF(words); i++)
        check = hash_u64(check + words[i]);
    return check;
}

void seat_seal(struct seat *seat)
{
    seat->check = check_of(seat);
}

bool seat_is_whole(const struct seat *seat)
{
    return seat->check == check_of(seat);
}

static bool is_past(int64_t when_ns, int64_t now_ns)
{
    return when_ns >= 0 && when_ns <= now_ns + AHEAD_NS;
}

bool seat_is_known(const struct seat *seat, int64_t now_ns)
{
    return is_past(seat->active_ns, now_ns) && now_ns - seat->active_ns < SEAT_KNOWN_NS &&
           is_past(seat->since_ns, now_ns) && is_past(seat->called_ns, now_ns) &&
           seat->pledge_ppm <= WHOLE_PPM && seat->guarantee_ppm <= WHOLE_PPM &&
           seat->duty_ppm <= WHOLE_PPM && seat->weight_ppm > 0 && seat->weight_ppm <= WHOLE_PPM &&
           seat->state <= SEAT_RESTING && seat->priority >= PRIORITY_LOW &&
           seat->priority <= PRIORITY_HIGH && seat->plea <= PLEA_STARVING;
}

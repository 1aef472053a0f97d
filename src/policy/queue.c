#include "policy/queue.h"

#include "policy/cost.h"

/* A pause or a new limit is in force within 100 ms, for the command and for what is queued. */
#define MOST_QUEUED_NS (60 * MILLISECOND_NS)
#define LEAST_PATIENCE_NS (250 * MILLISECOND_NS)

enum {
    ALWAYS_ROOM_FOR = 2, /* one running and one ready, so the GPU does not idle between them */
    MOST_UNMEASURED = 8,
    FIRST_BATCH = 64,
    MOST_DOUBLINGS = 20
};

bool queue_has_room(const struct queue *queue, bool next_is_measured)
{
    if (!next_is_measured &&
        (queue->unmeasured >= MOST_UNMEASURED || queue->unmeasured_alike >= ALWAYS_ROOM_FOR))
        return false;
    return queue->timed < ALWAYS_ROOM_FOR || queue->predicted_ns < MOST_QUEUED_NS;
}

int64_t queue_patience_ns(int64_t predicted_ns)
{
    return LEAST_PATIENCE_NS + (2 * predicted_ns);
}

bool release_take(struct release *release, int64_t now_ns, int64_t predicted_ns, bool suspect)
{
    if (release->passes <= 0 && now_ns >= release->next_ns) {
        int64_t factor = INT64_C(1) << min_i64(release->batches++, MOST_DOUBLINGS);
        release->passes = FIRST_BATCH * factor;
        release->next_ns = now_ns + (LEAST_PATIENCE_NS * factor);
    }
    if (release->passes <= 0)
        return false;
    release->passes -=
        suspect ? FIRST_BATCH : clamp_i64(predicted_ns / COST_SAMPLE_EVERY_NS, 1, FIRST_BATCH);
    return true;
}

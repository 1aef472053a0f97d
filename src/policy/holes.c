#include "policy/holes.h"

static uint64_t length(struct span span)
{
    return excess_u64(span.end, span.start);
}

static uint64_t chunk_start(uint64_t address)
{
    return address & ~(CHUNK_BYTES - 1);
}

static uint64_t chunk_end(uint64_t address)
{
    return align_up_u64(address, CHUNK_BYTES);
}

void holes_add(struct holes *holes, struct hole hole)
{
    if (length(hole.span) == 0)
        return;
    if (holes->count < MOST_HOLES) {
        holes->items[holes->count++] = hole;
        return;
    }
    struct hole *smallest = holes->items;
    for (int i = 1; i < MOST_HOLES; i++) {
        if (length(holes->items[i].span) < length(smallest->span))
            smallest = &holes->items[i];
    }
    if (length(smallest->span) <= length(hole.span))
        *smallest = hole;
}

bool holes_fit(const struct holes *holes, uint64_t bytes, uint64_t stream)
{
    for (int i = 0; i < holes->count; i++) {
        const struct hole *hole = &holes->items[i];
        if (length(hole->span) >= bytes &&
            (hole->stream == stream || hole->stream == HOLE_FOR_ANY_STREAM))
            return true;
    }
    return false;
}

bool holes_fill(struct holes *holes, struct span taken)
{
    bool foreseen = false;
    for (int i = holes->count - 1; i >= 0; i--) {
        struct span *span = &holes->items[i].span;
        if (taken.start >= span->end || taken.end <= span->start)
            continue;
        foreseen |= taken.start >= span->start && taken.end <= span->end;
        struct span before = {span->start, taken.start};
        struct span after = {taken.end, span->end};
        *span = length(before) > length(after) ? before : after;
        if (length(*span) == 0)
            holes->items[i] = holes->items[--holes->count];
    }
    /* To back a new place, the driver takes chunks that have no live allocation, and a hole of any
     * size may lie in one. */
    if (!foreseen)
        holes->count = 0;
    return foreseen;
}

uint64_t spans_backed_bytes(const struct span *spans, size_t count)
{
    uint64_t bytes = 0;
    uint64_t reached = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = chunk_start(spans[i].start);
        uint64_t end = chunk_end(spans[i].end);
        bytes += excess_u64(end, max_u64(start, reached));
        reached = max_u64(reached, end);
    }
    return bytes;
}

size_t spans_join(struct span *spans, size_t count)
{
    size_t joined = 0;
    for (size_t i = 0; i < count; i++) {
        if (joined && spans[i].start <= spans[joined - 1].end)
            spans[joined - 1].end = max_u64(spans[joined - 1].end, spans[i].end);
        else
            spans[joined++] = spans[i];
    }
    return joined;
}

struct gap {
    struct span span;
    struct span unbacked; /* its chunks that no allocation touches */
};

static struct gap gap_before(size_t index, uint64_t base, const struct span *live, size_t count)
{
    struct span span = {index ? live[index - 1].end : chunk_start(base),
                        index < count ? live[index].start : UINT64_MAX};
    return (struct gap){span, {chunk_end(span.start), chunk_start(span.end)}};
}

uint64_t holes_survey(struct holes *holes, uint64_t base, const struct span *live, size_t count,
                      uint64_t bytes)
{
    uint64_t best_bytes = UINT64_MAX;
    uint64_t added_bytes = align_up_u64(bytes, CHUNK_BYTES);
    struct gap least_unbacked = gap_before(count, base, live, count);
    for (size_t i = 0; i <= count; i++) {
        struct gap gap = gap_before(i, base, live, count);
        if (length(gap.unbacked) && length(gap.span) < length(least_unbacked.span))
            least_unbacked = gap;
        if (length(gap.span) < bytes || length(gap.span) > best_bytes)
            continue;
        gap.unbacked.end = min_u64(gap.unbacked.end, chunk_end(gap.span.start + bytes));
        if (length(gap.span) < best_bytes || length(gap.unbacked) > added_bytes)
            added_bytes = length(gap.unbacked);
        best_bytes = length(gap.span);
    }

    holes->count = 0;
    struct span head = {least_unbacked.span.start, least_unbacked.unbacked.start};
    holes_add(holes, (struct hole){head, HOLE_FOR_ANY_STREAM});
    for (size_t i = 0; i < count; i++) {
        struct gap gap = gap_before(i, base, live, count);
        if (length(gap.span) < length(least_unbacked.span))
            holes_add(holes, (struct hole){gap.span, HOLE_FOR_ANY_STREAM});
    }
    return added_bytes;
}

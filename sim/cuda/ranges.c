#include "cuda/ranges.h"

#include "engine/storage.h"

#include <string.h>

static size_t first_ending_after(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (ranges->items[middle].start + ranges->items[middle].bytes > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void ranges_add(struct ranges *ranges, struct range range)
{
    size_t at = first_ending_after(ranges, range.start);
    ranges->items = must_grow(ranges->items, ranges->count, sizeof range);
    memmove(ranges->items + at + 1, ranges->items + at, (ranges->count++ - at) * sizeof range);
    ranges->items[at] = range;
}

void ranges_remove(struct ranges *ranges, uint64_t start)
{
    size_t at = first_ending_after(ranges, start);
    memmove(ranges->items + at, ranges->items + at + 1,
            (--ranges->count - at) * sizeof *ranges->items);
}

void *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t bytes)
{
    size_t at = first_ending_after(ranges, start);
    if (at == ranges->count)
        return NULL;
    const struct range *range = &ranges->items[at];
    return range->start <= start || range->start - start < bytes ? range->owner : NULL;
}

uint64_t ranges_first_gap(const struct ranges *ranges, uint64_t low, uint64_t bytes)
{
    for (size_t at = first_ending_after(ranges, low); at < ranges->count; at++) {
        if (ranges->items[at].start >= low + bytes)
            break;
        low = ranges->items[at].start + ranges->items[at].bytes;
    }
    return low;
}

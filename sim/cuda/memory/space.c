#include "cuda/memory/space.h"

#include "cuda/ranges.h"

static struct ranges in_use;

struct space space_on_device(uint64_t bytes, uint64_t alignment)
{
    bytes = round_up(bytes, BLOCK_BYTES);
    uint64_t gap = ranges_first_gap(&in_use, FIRST_DEVICE_ADDRESS, bytes + alignment - BLOCK_BYTES);
    struct space space = {.start = round_up(gap, alignment), .bytes = bytes};
    ranges_add(&in_use, (struct range){space.start, bytes, NULL});
    return space;
}

bool space_on_host(uint64_t bytes, uint64_t alignment, struct space *space)
{
    bytes = round_up(bytes, BLOCK_BYTES);
    struct storage *host = storage_new(bytes + alignment);
    if (!storage_map(host)) {
        storage_drop(host);
        return false;
    }
    *space = (struct space){round_up((uintptr_t)host->bytes, alignment), bytes, host};
    return true;
}

void space_release(const struct space *space)
{
    if (space->host)
        storage_drop(space->host);
    else if (space->bytes)
        ranges_remove(&in_use, space->start);
}

struct storage *space_storage(const struct space *space, uint64_t address, size_t bytes)
{
    if (!space->host)
        return storage_new(bytes);
    return storage_part(space->host, address - (uintptr_t)space->host->bytes, bytes);
}

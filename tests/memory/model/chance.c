#include "model.h"

#include "base/map.h"

uint64_t below(struct worker *worker, uint64_t bound)
{
    return hash_u64(++worker->random) % bound;
}

/* Sizes at and just past the driver's units are where rounding goes wrong. */
uint64_t some_bytes(struct worker *worker)
{
    static const uint64_t units[] = {MIB_BYTES, BLOCK_BYTES, 32 * MIB_BYTES};
    if (below(worker, 2))
        return 1 + below(worker, MIB_BYTES << below(worker, 9));
    uint64_t bytes = units[below(worker, COUNT_OF(units))];
    bytes *= 1 + below(worker, 4);
    return bytes + below(worker, 2);
}

CUstream own_stream(struct worker *worker)
{
    return worker->site->streams[worker->number][below(worker, STREAMS_EACH)];
}

CUstream some_stream(struct worker *worker)
{
    if (below(worker, 4))
        return own_stream(worker);
    return below(worker, 2) ? CU_STREAM_PER_THREAD : NULL;
}

#include "cuda/transfer.h"

#include "base/units.h"
#include "cuda/code/tuning.h"
#include "cuda/context.h"
#include "cuda/device.h"
#include "cuda/memory/allocation.h"
#include "cuda/memory/array.h"
#include "engine/waiting.h"

#define CARD_BYTES_PER_NS 3000 /* read and written */
#define HOST_BYTES_PER_NS 25
#define PEER_BYTES_PER_NS 300
#define FULL_ROOM_BYTES (UINT64_C(4) << 20) /* a fill this large uses every SM */

enum {
    WAIT_COMPARISON_MASK = 3
};

/* A side, looked up. */
struct end {
    struct place place;
    int card;
    bool host_sees;
};

static bool add_product(uint64_t *sum, uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

static bool volume_bytes(struct extent extent, uint64_t *bytes)
{
    uint64_t layer_bytes = 0;
    *bytes = 0;
    return add_product(&layer_bytes, extent.width_bytes, extent.rows) &&
           add_product(bytes, layer_bytes, extent.layers);
}

/* Finds the memory, and moves the side's address to its offset there. */
static CUresult find_storage(struct side *side, struct end *end)
{
    *end = (struct end){.card = ON_HOST, .host_sees = true};
    if (side->type == CU_MEMORYTYPE_ARRAY) {
        const struct array *array = object_find(HANDLE_ARRAY, side->array);
        if (!array)
            return CUDA_ERROR_INVALID_VALUE;
        *end = (struct end){.place.storage = array->storage, .card = array->card};
        side->address = 0;
        side->pitch = array->layout.extent.width_bytes;
        side->height = array->layout.extent.rows;
        return CUDA_SUCCESS;
    }
    const struct allocation *found = allocation_at(side->address);
    if (!found) {
        bool may_be_host = side->type == CU_MEMORYTYPE_HOST || side->type == CU_MEMORYTYPE_UNIFIED;
        bool is_host = side->address && side->address < FIRST_DEVICE_ADDRESS;
        return may_be_host && is_host ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    end->place.storage = found->storage;
    end->card = found->on_host ? ON_HOST : device_card(found->device);
    end->host_sees = allocation_host_sees(found);
    side->address -= found->address;
    return CUDA_SUCCESS;
}

static CUresult find_end(struct side side, struct extent extent, bool moved, struct end *end)
{
    TRY(find_storage(&side, end));
    struct place *place = &end->place;
    bool one_row = extent.rows == 1 && extent.layers == 1;
    place->row_pitch = side.pitch ? side.pitch : extent.width_bytes;
    uint64_t first = side.address;
    bool fits = (one_row || place->row_pitch >= extent.width_bytes) &&
                add_product(&place->layer_pitch, place->row_pitch,
                            side.height ? side.height : extent.rows) &&
                add_product(&first, side.z, place->layer_pitch) &&
                add_product(&first, side.y, place->row_pitch) &&
                add_product(&first, side.x_bytes, 1);
    uint64_t last = first;
    fits = fits && add_product(&last, extent.layers - 1, place->layer_pitch) &&
           add_product(&last, extent.rows - 1, place->row_pitch) &&
           add_product(&last, extent.width_bytes, 1);
    if (!fits || (place->storage && last > place->storage->size))
        return CUDA_ERROR_INVALID_VALUE;
    if (!moved)
        return CUDA_SUCCESS;
    if (place->storage && !storage_map(place->storage))
        return CUDA_ERROR_OUT_OF_MEMORY;
    place->bytes = place->storage ? place->storage->bytes + first : as_pointer(first);
    return CUDA_SUCCESS;
}

static struct op on_card(uint64_t traffic_bytes)
{
    int64_t moving_ns = (int64_t)(traffic_bytes / CARD_BYTES_PER_NS);
    double room = (double)min_u64(traffic_bytes, FULL_ROOM_BYTES) / FULL_ROOM_BYTES;
    return (struct op){.kind = OP_WORK,
                       .cost_ns = GAP_NS + moving_ns,
                       .room = room,
                       .loads = {[LOAD_ENGINE] = 1,
                                 [LOAD_SMS] = (float)room,
                                 [LOAD_WARPS] = (float)room,
                                 [LOAD_DRAM] = (float)moving_ns / (float)(GAP_NS + moving_ns)}};
}

static struct op on_copy_engine(struct traffic traffic, uint64_t bytes_per_ns, bool to_host)
{
    return (struct op){.kind = OP_HOST_COPY,
                       .cost_ns = GAP_NS + (int64_t)(traffic.bytes / bytes_per_ns),
                       .traffic = traffic,
                       .to_host = to_host,
                       .watched = true};
}

static struct op plan_copy(const struct end *to, const struct end *from, uint64_t bytes)
{
    struct traffic traffic = {bytes, from->card, to->card};
    if (to->card == ON_HOST || from->card == ON_HOST)
        return on_copy_engine(traffic, HOST_BYTES_PER_NS, to->card == ON_HOST);
    if (to->card != from->card)
        return on_copy_engine(traffic, PEER_BYTES_PER_NS, true);
    return on_card(2 * bytes);
}

/* The program may reuse pageable memory as soon as the call returns. */
static CUresult submit_staged(struct stream *stream, struct op op, uint64_t bytes)
{
    struct extent extent = op.effect.extent;
    struct storage *staging = storage_new(bytes);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (storage_map(staging)) {
        struct effect first = op.effect;
        first.to = (struct place){staging, staging->bytes, extent.width_bytes,
                                  extent.width_bytes * extent.rows};
        effect_apply(&first);
        op.effect.from = first.to;
        result = stream_submit(stream, NODE_COPY, op);
    }
    storage_drop(staging);
    return result;
}

CUresult transfer_box(struct stream *stream, struct side to, struct side from, struct extent extent,
                      enum blocking blocking)
{
    uint64_t bytes = 0;
    struct end target;
    struct end source;
    if (!volume_bytes(extent, &bytes))
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes == 0)
        return CUDA_SUCCESS;
    bool moved = bytes <= MOST_MOVED_BYTES;
    TRY(find_end(to, extent, moved, &target));
    TRY(find_end(from, extent, moved, &source));
    struct op op = plan_copy(&target, &source, bytes);
    op.watched |= target.host_sees;
    if (moved)
        op.effect = (struct effect){
            .kind = EFFECT_COPY, .to = target.place, .from = source.place, .extent = extent};
    if (stream->capture)
        return stream_submit(stream, NODE_COPY, op);

    bool waits = !target.place.storage ||
                 (blocking == BLOCKING && (target.card == ON_HOST || source.card == ON_HOST));
    if (moved && !waits && !source.place.storage)
        return submit_staged(stream, op, bytes);
    TRY(stream_submit(stream, NODE_COPY, op));
    if (!target.place.storage || !source.place.storage)
        tuning_note_pageable_copy(stream->home->device, queue_mark(stream->queue));
    if (waits)
        wait_for_mark(queue_mark(stream->queue));
    return CUDA_SUCCESS;
}

CUresult transfer_bytes(struct stream *stream, struct side to, struct side from, size_t bytes,
                        enum blocking blocking)
{
    return transfer_box(stream, to, from, (struct extent){bytes, 1, 1}, blocking);
}

CUresult transfer_fill(struct stream *stream, CUdeviceptr to, size_t pitch, unsigned value,
                       unsigned value_bytes, size_t width, size_t height)
{
    struct extent extent = {0, height, 1};
    uint64_t bytes = 0;
    if (!add_product(&extent.width_bytes, width, value_bytes) || !volume_bytes(extent, &bytes))
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (to % value_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    struct side side = AT_DEVICE(to);
    struct end target;
    bool moved = bytes <= MOST_MOVED_BYTES;
    side.pitch = pitch;
    TRY(find_end(side, extent, moved, &target));
    struct op op = on_card(bytes);
    op.watched = target.host_sees;
    if (moved)
        op.effect = (struct effect){.kind = EFFECT_FILL,
                                    .to = target.place,
                                    .extent = extent,
                                    .value = value,
                                    .value_bytes = value_bytes};
    return stream_submit(stream, NODE_FILL, op);
}

CUresult transfer_prefetch(struct stream *stream, CUdeviceptr address, size_t bytes)
{
    const struct allocation *found = allocation_at(address);
    if (!found || !found->managed || bytes == 0 ||
        bytes > found->storage->size - (address - found->address))
        return CUDA_ERROR_INVALID_VALUE;
    struct traffic traffic = {bytes, ON_HOST, ON_HOST}; /* managed memory never leaves the host */
    return stream_submit(stream, NODE_COPY, on_copy_engine(traffic, HOST_BYTES_PER_NS, false));
}

CUresult transfer_write_word(struct stream *stream, CUdeviceptr address, uint64_t value,
                             unsigned bytes)
{
    struct op op = {.kind = OP_INSTANT, .effect = {.kind = EFFECT_STORE, .value = value}};
    TRY(allocation_find_word(address, bytes, &op));
    return stream_submit(stream, NODE_WORD, op);
}

CUresult transfer_wait_word(struct stream *stream, CUdeviceptr address, uint64_t value,
                            unsigned bytes, unsigned flags)
{
    struct op op = {.kind = OP_WAIT_WORD,
                    .effect = {.value = value, .comparison = flags & WAIT_COMPARISON_MASK}};
    TRY(allocation_find_word(address, bytes, &op));
    op.watched = true;
    return stream_submit(stream, NODE_WORD, op);
}

#include "tenant/memory/arrays.h"

#include "tenant/capture.h"
#include "tenant/memory/measure.h"
#include "tenant/memory/room.h"
#include "tenant/memory/twins.h"
#include "tenant/memory/virtual.h"

/* Under session.lock: handle → known bytes, its context, and in the tag its ownership. */
static struct map arrays;

enum ownership {
    OWNS_BLOCKS,
    OWNS_THE_REST, /* it shares blocks, or its size is unknown, and the rest of it is measured */
    OWNS_NOTHING_SPARSE,
    OWNS_NOTHING_DEFERRED
};

struct making {
    struct array_shape shape;
    struct place place;
    enum ownership ownership;
    uint64_t known_bytes;
    uint64_t reserved_bytes;
    struct measure measure;
};

static CUresult begin(struct making *making)
{
    CUresult result = place_of(NULL, &making->place);
    if (!making->place.device)
        return result;
    if (making->shape.extent.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) {
        making->ownership = making->shape.extent.Flags & CUDA_ARRAY3D_SPARSE
                                ? OWNS_NOTHING_SPARSE
                                : OWNS_NOTHING_DEFERRED;
        return CUDA_SUCCESS;
    }

    CUDA_ARRAY_MEMORY_REQUIREMENTS needs = twins_ask(making->place, &making->shape);
    making->ownership = needs.size >= BLOCK_BYTES ? OWNS_BLOCKS : OWNS_THE_REST;
    uint64_t blocks_bytes = align_up_u64(needs.size, BLOCK_BYTES);
    struct request request = {making->place.device, blocks_bytes, " for an array", needs.size};
    if (making->ownership == OWNS_BLOCKS) {
        making->known_bytes = making->reserved_bytes = blocks_bytes;
        return room_reserve(request) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* The twin's size is rounded up further than the array's own. */
    making->known_bytes = excess_u64(needs.size, needs.alignment);
    return measure_begin(&making->measure, making->place,
                         (struct forecast){.bytes = (int64_t)making->known_bytes,
                                           .least_room_bytes = blocks_bytes,
                                           .most_more_bytes = needs.size ? BLOCK_BYTES : ANY_BYTES,
                                           .most_less_bytes = blocks_bytes,
                                           .purpose = request.purpose,
                                           .optional = true});
}

/* Moves bytes between the measured and the known part, with no change in their sum. */
static void recount(struct place place, uint64_t bytes, bool as_known)
{
    struct charge charge = {.device = place.device, .kind = MEMORY_ALLOCATIONS, .bytes = bytes};
    struct home *home = home_find(place.context);
    uint64_t measured_bytes = book_of(place.device)->measured_bytes;
    if (home)
        home->measured_bytes =
            as_known ? excess_u64(home->measured_bytes, bytes) : home->measured_bytes + bytes;
    if (as_known) {
        book_add(charge);
        book_set_measured(place.device, excess_u64(measured_bytes, bytes));
    } else {
        book_set_measured(place.device, measured_bytes + bytes);
        book_remove(charge);
    }
}

static void enter(struct place place, const struct map_entry *entry)
{
    map_put(&arrays, *entry);
    if (entry->tag == OWNS_THE_REST)
        recount(place, entry->number, true);
    else
        book_add((struct charge){place.device, MEMORY_ALLOCATIONS, false, entry->number});
}

/* False when the array must be destroyed again. */
static bool finish(struct making *making, const void *handle)
{
    if (!making->place.device)
        return !handle || !place_was_missed();
    bool fits = measure_end(&making->measure, handle != NULL);
    book_lock();
    fits &= !handle || map_make_room(&arrays, 1);
    if (handle && fits)
        enter(making->place, &(struct map_entry){(uintptr_t)handle, making->known_bytes,
                                                 making->place.context, making->ownership});
    book_unreserve(making->place.device, making->reserved_bytes);
    book_unlock();
    if (!fits)
        measure_begin_undoing(&making->measure);
    return fits;
}

static CUresult finish_array(struct making *making, CUarray *array, CUresult result)
{
    if (finish(making, result == CUDA_SUCCESS ? *array : NULL))
        return result;
    measure_end(&making->measure, driver.cuArrayDestroy(*array) == CUDA_SUCCESS);
    *array = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult arrays_create(cuArrayCreate_v2_fn real, CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!array || !shape)
        return real(array, shape);
    struct making making = {.shape.extent = {.Width = shape->Width,
                                             .Height = shape->Height,
                                             .Format = shape->Format,
                                             .NumChannels = shape->NumChannels}};
    CUresult result = begin(&making);
    return result == CUDA_SUCCESS ? finish_array(&making, array, real(array, shape)) : result;
}

CUresult arrays_create_3d(cuArray3DCreate_v2_fn real, CUarray *array,
                          const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    if (!array || !shape)
        return real(array, shape);
    struct making making = {.shape.extent = *shape};
    CUresult result = begin(&making);
    return result == CUDA_SUCCESS ? finish_array(&making, array, real(array, shape)) : result;
}

CUresult arrays_create_mipmap(cuMipmappedArrayCreate_fn real, CUmipmappedArray *mipmap,
                              const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    if (!mipmap || !shape)
        return real(mipmap, shape, levels);
    struct making making = {.shape = {*shape, true, levels}};
    CUresult result = begin(&making);
    if (result != CUDA_SUCCESS)
        return result;
    result = real(mipmap, shape, levels);
    if (finish(&making, result == CUDA_SUCCESS ? *mipmap : NULL))
        return result;
    measure_end(&making.measure, driver.cuMipmappedArrayDestroy(*mipmap) == CUDA_SUCCESS);
    *mipmap = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* An array leaves the map before the call, since another thread may get the handle at once. */
struct unmaking {
    struct map_entry entry;
    struct place place;
    struct charge freed;
    struct measure measure;
    struct virtual_ties ties;
};

static void begin_unmaking(struct unmaking *unmaking, const void *handle)
{
    *unmaking = (struct unmaking){0};
    book_lock();
    const struct home *home = map_take(&arrays, (uintptr_t)handle, &unmaking->entry)
                                  ? home_find(unmaking->entry.pointer)
                                  : NULL;
    bool shares = unmaking->entry.tag == OWNS_THE_REST;
    uint64_t bytes = unmaking->entry.number;
    if (home) {
        unmaking->place = (struct place){home->handle, home->device};
        unmaking->freed =
            (struct charge){home->device, MEMORY_ALLOCATIONS, false, shares ? 0 : bytes};
        book_begin_freeing(unmaking->freed);
        unmaking->ties = virtual_take_ties(handle);
        if (shares)
            recount(unmaking->place, bytes, false);
    }
    book_unlock();
    if (home)
        twins_destroy(unmaking->place.context);
    if (home && shares)
        measure_begin(&unmaking->measure, unmaking->place,
                      (struct forecast){.bytes = -(int64_t)bytes,
                                        .most_more_bytes = bytes,
                                        .most_less_bytes = bytes ? BLOCK_BYTES : ANY_BYTES});
}

static CUresult finish_unmaking(struct unmaking *unmaking, CUresult result)
{
    if (!unmaking->place.device)
        return result;
    measure_end(&unmaking->measure, result == CUDA_SUCCESS);
    book_lock();
    book_end_freeing(unmaking->freed);
    if (result != CUDA_SUCCESS)
        enter(unmaking->place, &unmaking->entry);
    book_remove(unmaking->freed);
    virtual_finish_ties(&unmaking->ties, result == CUDA_SUCCESS);
    book_unlock();
    return result;
}

CUresult arrays_destroy(cuArrayDestroy_fn real, CUarray array)
{
    struct unmaking unmaking;
    begin_unmaking(&unmaking, array);
    return finish_unmaking(&unmaking, real(array));
}

CUresult arrays_destroy_mipmap(cuMipmappedArrayDestroy_fn real, CUmipmappedArray mipmap)
{
    struct unmaking unmaking;
    begin_unmaking(&unmaking, mipmap);
    return finish_unmaking(&unmaking, real(mipmap));
}

bool arrays_is_deferred(const void *handle)
{
    const struct map_entry *entry = map_get(&arrays, (uintptr_t)handle);
    return entry && entry->tag == OWNS_NOTHING_DEFERRED;
}

void arrays_end_context(CUcontext context)
{
    const struct home *home = home_find(context);
    size_t position = 0;
    twins_end_context(context);
    for (const struct map_entry *entry = NULL; home && (entry = map_next(&arrays, &position));) {
        if (entry->pointer != context)
            continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the key is a handle
        struct virtual_ties ties = virtual_take_ties((const void *)entry->key);
        virtual_finish_ties(&ties, true);
        book_remove((struct charge){home->device, MEMORY_ALLOCATIONS, false, entry->number});
        map_take_visited(&arrays, &position);
    }
}

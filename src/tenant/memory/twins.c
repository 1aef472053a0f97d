#include "tenant/memory/twins.h"

#include "tenant/capture.h"

/* Under session.lock. */
static struct map twins; /* handle → its context, and in the tag whether it is mipmapped */
static struct map sizes; /* a hash of a shape → size, context, and in the tag the alignment */

static uint64_t hash_of(CUcontext context, const struct array_shape *shape)
{
    const CUDA_ARRAY3D_DESCRIPTOR *extent = &shape->extent;
    const uint64_t parts[] = {extent->Width,       extent->Height, extent->Depth,    extent->Format,
                              extent->NumChannels, extent->Flags,  shape->mipmapped, shape->levels};
    uint64_t hash = (uintptr_t)context;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_u64(hash) + parts[i];
    return hash_u64(hash) | 1;
}

static const void *make(const struct array_shape *shape, CUdevice ordinal,
                        CUDA_ARRAY_MEMORY_REQUIREMENTS *needs)
{
    CUDA_ARRAY3D_DESCRIPTOR extent = shape->extent;
    CUarray array = NULL;
    CUmipmappedArray mipmap = NULL;
    extent.Flags |= CUDA_ARRAY3D_DEFERRED_MAPPING;
    if (!shape->mipmapped && driver.cuArray3DCreate_v2(&array, &extent) == CUDA_SUCCESS) {
        driver.cuArrayGetMemoryRequirements(needs, array, ordinal);
        return array;
    }
    if (shape->mipmapped &&
        driver.cuMipmappedArrayCreate(&mipmap, &extent, shape->levels) == CUDA_SUCCESS) {
        driver.cuMipmappedArrayGetMemoryRequirements(needs, mipmap, ordinal);
        return mipmap;
    }
    return NULL;
}

CUDA_ARRAY_MEMORY_REQUIREMENTS twins_ask(struct place place, const struct array_shape *shape)
{
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs = {0};
    uint64_t hash = hash_of(place.context, shape);
    book_lock();
    const struct map_entry *known = map_get(&sizes, hash);
    if (known)
        needs = (CUDA_ARRAY_MEMORY_REQUIREMENTS){.size = known->number,
                                                 .alignment = (size_t)known->tag};
    book_unlock();
    if (known || !driver.cuArrayGetMemoryRequirements ||
        !driver.cuMipmappedArrayGetMemoryRequirements)
        return needs;

    const void *twin = make(shape, place.device->ordinal, &needs);
    book_lock();
    if (twin)
        map_put(&twins, (struct map_entry){(uintptr_t)twin, 0, place.context, shape->mipmapped});
    if (needs.size)
        map_put(&sizes, (struct map_entry){hash, needs.size, place.context, (int)needs.alignment});
    book_unlock();
    return needs;
}

static bool take_one(CUcontext context, struct map_entry *twin)
{
    size_t position = 0;
    book_lock();
    const struct map_entry *entry = NULL;
    do
        entry = map_next(&twins, &position);
    while (entry && entry->pointer != context);
    bool found = entry && map_take(&twins, entry->key, twin);
    if (twins.count == 0) {
        map_clear(&twins);
        map_clear(&sizes);
    }
    book_unlock();
    return found;
}

void twins_destroy(CUcontext context)
{
    // NOLINTBEGIN(performance-no-int-to-ptr): the key is a handle
    for (struct map_entry twin; take_one(context, &twin);) {
        CUstreamCaptureMode mode = capture_relax();
        if (twin.tag)
            driver.cuMipmappedArrayDestroy((CUmipmappedArray)twin.key);
        else
            driver.cuArrayDestroy((CUarray)twin.key);
        capture_restore(mode);
    }
    // NOLINTEND(performance-no-int-to-ptr)
}

void twins_end_context(CUcontext context)
{
    map_take_all(&twins, context);
    map_take_all(&sizes, context);
}

#include "cuda/memory/array.h"

#include "cuda/device.h"
#include "cuda/graph/capture.h"
#include "cuda/memory/physical.h"

#include <string.h>

#define MAPPING_UNIT_BYTES UINT64_C(65536)

enum {
    RESOURCE_MIPMAP = 1
};

static void map_to(struct array *array, struct physical_handle *memory)
{
    if (memory)
        physical_add_mapping(memory);
    if (array->mapped_to)
        physical_drop_mapping(array->mapped_to);
    array->mapped_to = memory;
}

static void destroy_array(void *object)
{
    struct array *array = object;
    map_to(array, NULL);
    piece_return(array->piece);
    storage_drop(array->storage);
}

/* A small array has a slot whose size is a power of two, in a block of such slots. */
static CUresult take_room(const struct context *context, uint64_t bytes, struct piece *piece)
{
    uint64_t slot_bytes = ALIGNMENT_BYTES;
    while (slot_bytes < bytes)
        slot_bytes *= 2;
    return piece_take(context, slot_bytes, bytes < BLOCK_BYTES ? slot_bytes : bytes, piece);
}

CUresult array_create_3d(enum handle_kind kind, void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                         unsigned levels)
{
    struct context *context = context_current();
    struct layout layout;
    struct piece piece = {0};
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(layout_of(shape, levels, &layout));
    if (!(shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)))
        TRY(take_room(context, layout.padded_bytes, &piece));
    struct array *array = object_new(kind, sizeof *array, context, destroy_array);
    array->card = context->card;
    array->flags = shape->Flags;
    array->layout = layout;
    array->piece = piece;
    array->storage =
        storage_new(layout.extent.width_bytes * layout.extent.rows * layout.extent.layers);
    memcpy(handle, &array->object.handle, sizeof(void *));
    return CUDA_SUCCESS;
}

CUresult array_create(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_ARRAY3D_DESCRIPTOR flat = {.Width = shape->Width,
                                    .Height = shape->Height,
                                    .Format = shape->Format,
                                    .NumChannels = shape->NumChannels};
    return array_create_3d(HANDLE_ARRAY, handle, &flat, 1);
}

/* It waits for the owner's queued work, even if the array has no memory. */
CUresult array_destroy(enum handle_kind kind, const void *handle)
{
    struct array *array = object_find(kind, handle);
    if (array) {
        context_drain(array->object.owner);
        array = object_find(kind, handle);
    }
    if (!array)
        return CUDA_ERROR_INVALID_HANDLE;
    object_delete(array);
    return CUDA_SUCCESS;
}

static uint64_t required_bytes(const struct array *array)
{
    return round_up(array->layout.padded_bytes, MAPPING_UNIT_BYTES);
}

CUresult array_requirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *needs, enum handle_kind kind,
                            const void *handle, CUdevice device)
{
    TRY(device_check(device));
    const struct array *array = object_find(kind, handle);
    if (!needs || !array || !(array->flags & CUDA_ARRAY3D_DEFERRED_MAPPING))
        return CUDA_ERROR_INVALID_VALUE;
    *needs = (CUDA_ARRAY_MEMORY_REQUIREMENTS){.size = required_bytes(array),
                                              .alignment = MAPPING_UNIT_BYTES};
    return CUDA_SUCCESS;
}

/* `memory` is left NULL for an unmapping. */
static CUresult read_request(const CUarrayMapInfo *request, struct array **array,
                             struct physical_handle **memory)
{
    *memory = NULL;
    *array = object_find(request->resourceType == RESOURCE_MIPMAP ? HANDLE_MIPMAP : HANDLE_ARRAY,
                         request->resource.array);
    if (*array && (*array)->flags & CUDA_ARRAY3D_SPARSE)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!*array || !((*array)->flags & CUDA_ARRAY3D_DEFERRED_MAPPING) || request->flags ||
        request->deviceBitMask != 1U << (*array)->object.owner->device)
        return CUDA_ERROR_INVALID_VALUE;
    if (request->memOperationType == CU_MEM_OPERATION_TYPE_UNMAP)
        return CUDA_SUCCESS;
    TRY(physical_find(request->memHandle.memHandle, memory));
    const struct physical *physical = (*memory)->physical;
    bool fits = request->offset % MAPPING_UNIT_BYTES == 0 && request->offset < physical->bytes &&
                required_bytes(*array) <= physical->bytes - request->offset;
    return request->memOperationType == CU_MEM_OPERATION_TYPE_MAP && physical->for_tiles && fits
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult array_map(const struct stream *stream, const CUarrayMapInfo *list, unsigned count)
{
    struct array *array = NULL;
    struct physical_handle *memory = NULL;
    if (stream->capture)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    if (!list || count == 0)
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++)
        TRY(read_request(&list[i], &array, &memory));
    for (unsigned i = 0; i < count; i++) {
        TRY(read_request(&list[i], &array, &memory));
        map_to(array, memory);
    }
    return CUDA_SUCCESS;
}

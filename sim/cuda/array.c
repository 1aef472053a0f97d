#include "cuda/array.h"

#include "cuda/device.h"
#include "cuda/memory.h"
#include "cuda/pool.h"
#include "machine/machine.h"

enum {
    LONGEST_SIDE = 131072,
    TYPE_PINNED = 1
};

static void destroy_array(void *object)
{
    struct array *array = object;
    machine_return_bytes(array->card, array->charged_bytes);
    storage_drop(array->storage);
}

static struct array *new_charged(enum handle_kind kind, struct context *owner, int card,
                                 uint64_t bytes)
{
    if (!pool_take_card_bytes(card, bytes))
        return NULL;
    struct array *array = object_new(kind, sizeof *array, owner, destroy_array);
    array->card = card;
    array->charged_bytes = bytes;
    return array;
}

/* The unsigned, signed and floating formats; 0 for others. */
static size_t channel_bytes(unsigned format)
{
    static const unsigned char sizes[] = {
        [0x1] = 1, [0x2] = 2, [0x3] = 4, [0x8] = 1, [0x9] = 2, [0xa] = 4, [0x10] = 2, [0x20] = 4};
    return format < sizeof sizes ? sizes[format] : 0;
}

CUresult array_create_3d(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    if (!handle || !shape || shape->Width == 0 || shape->Width > LONGEST_SIDE ||
        shape->Height > LONGEST_SIDE || shape->Depth > LONGEST_SIDE ||
        !channel_bytes(shape->Format) ||
        (shape->NumChannels != 1 && shape->NumChannels != 2 && shape->NumChannels != 4))
        return CUDA_ERROR_INVALID_VALUE;
    size_t element_bytes = channel_bytes(shape->Format) * shape->NumChannels;
    struct extent extent = {shape->Width * element_bytes, shape->Height ? shape->Height : 1,
                            shape->Depth ? shape->Depth : 1};
    uint64_t bytes = extent.width_bytes * extent.rows * extent.layers;
    struct context *context = context_current();
    struct array *array =
        new_charged(HANDLE_ARRAY, context, context->card, round_up(bytes, BLOCK_BYTES));
    if (!array)
        return CUDA_ERROR_OUT_OF_MEMORY;
    array->element_bytes = element_bytes;
    array->extent = extent;
    array->storage = storage_new(bytes);
    *handle = array->object.handle;
    return CUDA_SUCCESS;
}

CUresult array_create(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    return array_create_3d(handle, &(CUDA_ARRAY3D_DESCRIPTOR){.Width = shape->Width,
                                                              .Height = shape->Height,
                                                              .Format = shape->Format,
                                                              .NumChannels = shape->NumChannels});
}

CUresult array_destroy(CUarray handle)
{
    struct array *array = object_find(HANDLE_ARRAY, handle);
    if (!array)
        return CUDA_ERROR_INVALID_HANDLE;
    object_delete(array);
    return CUDA_SUCCESS;
}

CUresult physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                         const CUmemAllocationProp *prop, unsigned long long flags)
{
    if (!handle || !prop || flags || bytes == 0 || bytes % BLOCK_BYTES || prop->type != TYPE_PINNED)
        return CUDA_ERROR_INVALID_VALUE;
    if (prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(device_check(prop->location.id));
    struct array *memory =
        new_charged(HANDLE_PHYSICAL, NULL, device_card(prop->location.id), bytes);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = (uintptr_t)memory->object.handle;
    return CUDA_SUCCESS;
}

CUresult physical_release(CUmemGenericAllocationHandle handle)
{
    struct array *memory = object_find(HANDLE_PHYSICAL, as_pointer(handle));
    if (!memory)
        return CUDA_ERROR_INVALID_VALUE;
    object_delete(memory);
    return CUDA_SUCCESS;
}

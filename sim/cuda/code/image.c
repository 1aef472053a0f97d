#include "cuda/code/image.h"

#include "cuda/memory/allocation.h"
#include "machine/settings.h"

#include <stdlib.h>

CUresult image_load(struct source source, struct image **image)
{
    struct ptx *ptx = NULL;
    struct space managed = {0};
    TRY(source.path ? ptx_read_file(source.path, &ptx) : ptx_read(source.text, &ptx));
    if (ptx->managed_bytes && !space_on_host(ptx->managed_bytes, BLOCK_BYTES, &managed)) {
        ptx_free(ptx);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *image = must_allocate(sizeof **image);
    **image = (struct image){1, ptx, managed};
    if (managed.host)
        image_place_variables(*image, &managed, 0);
    return CUDA_SUCCESS;
}

CUresult image_check_target(const struct image *image)
{
    unsigned architecture = (unsigned)((settings.model->major * 10) + settings.model->minor);
    return image->ptx->target > architecture ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS;
}

struct image *image_keep(struct image *image)
{
    image->references++;
    return image;
}

void image_drop(struct image *image)
{
    if (--image->references > 0)
        return;
    image_remove_variables(&image->managed);
    ptx_free(image->ptx);
    free(image);
}

void image_place_variables(const struct image *image, const struct space *space, CUdevice device)
{
    for (size_t i = 0; i < image->ptx->variable_count; i++) {
        const struct variable *variable = &image->ptx->variables[i];
        uint64_t address = space->start + variable->slot.offset;
        if (variable->managed != (space->host != NULL))
            continue;
        allocation_add(
            (struct allocation){.kind = MEMORY_VARIABLE,
                                .address = address,
                                .storage = space_storage(space, address, variable->slot.bytes),
                                .device = device,
                                .managed = variable->managed});
    }
}

void image_remove_variables(const struct space *space)
{
    struct allocation *variable = NULL;
    while (space->bytes && (variable = allocation_overlapping(space->start, space->bytes)))
        allocation_remove(variable);
    space_release(space);
}

CUresult image_variable(CUdeviceptr *address, size_t *bytes, const struct image *image,
                        const struct space *plain, const char *name)
{
    const struct variable *variable = NULL;
    if (!address && !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(ptx_find_variable(image->ptx, name, &variable));
    const struct space *space = variable->managed ? &image->managed : plain;
    if (!space)
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = space->start + variable->slot.offset;
    if (bytes)
        *bytes = variable->slot.bytes;
    return CUDA_SUCCESS;
}

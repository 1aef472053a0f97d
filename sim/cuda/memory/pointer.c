/* Questions about an address. */
#include "cuda/memory/allocation.h"
#include "cuda/memory/memory.h"

#include <string.h>

enum {
    ATTRIBUTE_DEVICE_POINTER = 3,
    ATTRIBUTE_HOST_POINTER = 4,
    ATTRIBUTE_RANGE_START = 11,
    ATTRIBUTE_RANGE_BYTES = 12,
    LAST_ATTRIBUTE = 21,
    NO_DEVICE = -2
};

CUresult pointer_on_device(CUdeviceptr *address, void *host, unsigned flags)
{
    const struct allocation *found = allocation_at((uintptr_t)host);
    if (flags || !found || !allocation_host_sees(found))
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(address, (uintptr_t)host);
}

CUresult pointer_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    const struct allocation *found = allocation_at(address);
    if (!found)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = found->address;
    if (bytes)
        *bytes = found->storage->size;
    return CUDA_SUCCESS;
}

static CUresult put_int(void *value, int number)
{
    memcpy(value, &number, sizeof number);
    return CUDA_SUCCESS;
}

static CUresult put_word(void *value, uint64_t word)
{
    memcpy(value, &word, sizeof word);
    return CUDA_SUCCESS;
}

/* `found` is NULL for an address that the driver does not know. */
static CUresult describe(void *value, int which, const struct allocation *found, uint64_t address)
{
    if (!value || which < 1 || which > LAST_ATTRIBUTE)
        return CUDA_ERROR_INVALID_VALUE;
    switch (which) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return put_word(value, found && found->owner ? (uintptr_t)found->owner->object.handle : 0);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        if (!found)
            return put_int(value, 0);
        return put_int(value, found->on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case ATTRIBUTE_DEVICE_POINTER:
        return put_word(value, found ? address : 0);
    case ATTRIBUTE_HOST_POINTER:
        return put_word(value, found && !allocation_host_sees(found) ? 0 : address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return put_int(value, found && found->managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return put_int(value, found ? found->device : NO_DEVICE);
    case ATTRIBUTE_RANGE_START:
        return put_word(value, found ? found->address : 0);
    case ATTRIBUTE_RANGE_BYTES:
        return put_word(value, found ? found->storage->size : 0);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult pointer_attribute(void *value, CUpointer_attribute which, CUdeviceptr address)
{
    const struct allocation *found = allocation_at(address);
    if (!found || ((int)which == ATTRIBUTE_HOST_POINTER && !allocation_host_sees(found)))
        return CUDA_ERROR_INVALID_VALUE;
    return describe(value, (int)which, found, address);
}

CUresult pointer_attributes(unsigned count, const CUpointer_attribute *which, void **values,
                            CUdeviceptr address)
{
    if (count == 0 || !which || !values)
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++)
        TRY(describe(values[i], (int)which[i], allocation_at(address), address));
    return CUDA_SUCCESS;
}

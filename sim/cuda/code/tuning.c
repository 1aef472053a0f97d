#include "cuda/code/tuning.h"

#include "base/units.h"
#include "cuda/context.h"
#include "engine/storage.h"
#include "engine/waiting.h"
#include "machine/settings.h"

#include <stdlib.h>

enum {
    LAST_CACHE_CONFIG = 3,
    LAST_SCHEDULING_POLICY = 2
};

struct tuning {
    struct tuning *next;
    CUdevice device;
    int attribute, value;
};

static struct mark *pageable_copies[MAX_CARDS];

void tuning_note_pageable_copy(CUdevice device, struct mark *end)
{
    mark_drop(pageable_copies[device]);
    pageable_copies[device] = end;
}

static void await_pageable_copy(CUdevice device)
{
    wait_for_mark(mark_keep(pageable_copies[device]));
}

static CUdevice device_of(const struct function *function, CUdevice device)
{
    return function->context ? function->context->device : device;
}

static struct tuning *find(const struct function *function, int attribute, CUdevice device)
{
    struct tuning *tuning = function->tunings;
    while (tuning && (tuning->attribute != attribute || tuning->device != device))
        tuning = tuning->next;
    return tuning;
}

int tuning_value(const struct function *function, CUfunction_attribute attribute, CUdevice device)
{
    device = device_of(function, device);
    const struct tuning *tuning = find(function, (int)attribute, device);
    if (!tuning && function->kernel)
        tuning = find(function->kernel, (int)attribute, device);
    if (tuning)
        return tuning->value;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return (int)excess_u64(DEFAULT_SHARED_BYTES, function->entry->shared_bytes);
    return attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ? -1 : 0;
}

static CUresult check(const struct function *function, int attribute, int value)
{
    bool valid = false;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        valid = value >= 0 && (uint64_t)value + function->entry->shared_bytes <= MOST_SHARED_BYTES;
        break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        valid = value >= -1 && value <= 100;
        break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
        valid = true;
        break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        valid = value >= 0 && value <= LAST_SCHEDULING_POLICY;
        break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        return CUDA_ERROR_NOT_SUPPORTED;
    default:
        break;
    }
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult tuning_set(enum handle_kind kind, const void *handle, int attribute, int value,
                    CUdevice device)
{
    struct function *function = NULL;
    TRY(function_find_kind(kind, handle, &function));
    TRY(check(function, attribute, value));
    device = device_of(function, device);
    struct tuning *tuning = find(function, attribute, device);
    /* The driver sees that a kernel's value is unchanged, but not that a function's is. */
    if (kind == HANDLE_KERNEL && tuning && tuning->value == value)
        return CUDA_SUCCESS;
    if (!tuning) {
        tuning = must_allocate(sizeof *tuning);
        *tuning = (struct tuning){function->tunings, device, attribute, 0};
        function->tunings = tuning;
    }
    tuning->value = value;
    await_pageable_copy(device);
    return CUDA_SUCCESS;
}

CUresult tuning_set_cache(enum handle_kind kind, const void *handle, int config, CUdevice device)
{
    struct function *function = NULL;
    if (kind != HANDLE_CONTEXT) {
        TRY(function_find_kind(kind, handle, &function));
        device = device_of(function, device);
    }
    if (config < 0 || config > LAST_CACHE_CONFIG)
        return CUDA_ERROR_INVALID_VALUE;
    await_pageable_copy(device);
    return CUDA_SUCCESS;
}

void tuning_delete(struct function *function)
{
    while (function->tunings) {
        struct tuning *tuning = function->tunings;
        function->tunings = tuning->next;
        free(tuning);
    }
}

#include "cuda/code/function.h"

#include "base/units.h"
#include "cuda/code/shape.h"
#include "cuda/code/tuning.h"
#include "engine/storage.h"
#include "machine/settings.h"

#include <stdlib.h>
#include <string.h>

enum {
    ATTRIBUTE_PTX_VERSION = 5,
    ATTRIBUTE_BINARY_VERSION = 6,
    ATTRIBUTE_COUNT = 16
};

static enum behaviour behaviour_of(const char *name, size_t parameter_count)
{
    if (strncmp(name, "work", 4) == 0 && parameter_count >= 1)
        return BEHAVIOUR_WORK;
    if (strcmp(name, "wait_flag") == 0 && parameter_count >= 3)
        return BEHAVIOUR_WAIT_FLAG;
    if (strcmp(name, "set_flag") == 0 && parameter_count >= 2)
        return BEHAVIOUR_SET_FLAG;
    if (strcmp(name, "add_one") == 0 && parameter_count >= 1)
        return BEHAVIOUR_ADD_ONE;
    if (strcmp(name, "mark_sms") == 0 && parameter_count >= 1)
        return BEHAVIOUR_MARK_SMS;
    return BEHAVIOUR_BRIEF;
}

struct function **functions_new(enum handle_kind kind, const struct ptx *ptx)
{
    struct function **functions = must_allocate(ptx->entry_count * sizeof(struct function *));
    for (size_t i = 0; i < ptx->entry_count; i++) {
        struct function *function = object_new(kind, sizeof *function, NULL, NULL);
        function->entry = &ptx->entries[i];
        function->behaviour = behaviour_of(function->entry->name, function->entry->parameter_count);
        function->block[0] = function->block[1] = function->block[2] = 1;
        functions[i] = function;
    }
    return functions;
}

void functions_delete(struct function **functions, const struct ptx *ptx)
{
    for (size_t i = 0; i < ptx->entry_count; i++) {
        tuning_delete(functions[i]);
        object_delete(functions[i]);
    }
    free(functions);
}

CUresult function_find(const void *handle, struct function **function)
{
    *function = object_peek(HANDLE_FUNCTION, handle);
    if (!*function)
        *function = object_find(HANDLE_KERNEL, handle);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

/* Asking is the only way to tell the two kinds apart, so the wrong one is no misuse. */
CUresult function_find_kind(enum handle_kind kind, const void *handle, struct function **function)
{
    TRY(function_find(handle, function));
    return object_peek(kind, handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult function_module(CUmodule *module, CUfunction handle)
{
    struct function *function = NULL;
    TRY(function_find_kind(HANDLE_FUNCTION, handle, &function));
    return ANSWER(module, function->module);
}

/* A function is loaded by the call that hands it out. */
CUresult function_load(CUfunction handle)
{
    return function_find_kind(HANDLE_FUNCTION, handle, &(struct function *){NULL});
}

CUresult function_is_loaded(CUfunctionLoadingState *state, CUfunction handle)
{
    TRY(function_load(handle));
    return ANSWER(state, CU_FUNCTION_LOADING_STATE_LOADED);
}

CUresult function_name(const char **name, const void *handle)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    return ANSWER(name, function->entry->name);
}

CUresult function_get_attribute(int *value, int attribute, enum handle_kind kind,
                                const void *handle, CUdevice device)
{
    struct function *function = NULL;
    TRY(function_find_kind(kind, handle, &function));
    int version = (settings.model->major * 10) + settings.model->minor;
    const struct entry *entry = function->entry;
    const int values[ATTRIBUTE_COUNT] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = (int)shape_most_threads(entry),
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)min_u64(entry->shared_bytes, INT32_MAX),
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)min_u64(entry->needs.local_bytes, INT32_MAX),
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = (int)entry->registers,
        [ATTRIBUTE_PTX_VERSION] = version,
        [ATTRIBUTE_BINARY_VERSION] = version,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = entry->needs_cluster,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = (int)entry->cluster[0],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = (int)entry->cluster[1],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = (int)entry->cluster[2],
    };
    if (attribute < 0 || attribute >= ATTRIBUTE_COUNT)
        return CUDA_ERROR_INVALID_VALUE;
    /* Each is either the compiler's or the program's to set, and 0 in the other place. */
    return ANSWER(value, values[attribute] + tuning_value(function, attribute, device));
}

CUresult function_set_block(CUfunction handle, int x, int y, int z)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    if (x < 1 || y < 1 || z < 1)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(function->block, (int[]){x, y, z}, sizeof function->block);
    return CUDA_SUCCESS;
}

CUresult function_set_shared(CUfunction handle, unsigned bytes)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    if (bytes >
        (unsigned)tuning_value(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0))
        return CUDA_ERROR_INVALID_VALUE;
    function->shared_bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult function_set_parameter(CUfunction handle, int offset, const void *value, unsigned bytes)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    if (offset < 0 || !value)
        return CUDA_ERROR_INVALID_VALUE;
    if (offset < PARAMETER_BYTES)
        memcpy(function->parameters + offset, value,
               min_u64(bytes, (uint64_t)(PARAMETER_BYTES - offset)));
    return CUDA_SUCCESS;
}

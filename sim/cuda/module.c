#include "cuda/module.h"

#include "base/units.h"
#include "engine/storage.h"
#include "machine/settings.h"

#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"

enum {
    DEFAULT_SHARED_BYTES = 49152,
    MOST_SHARED_BYTES = 232448,
    REGISTER_COUNT = 16
};

enum {
    ATTRIBUTE_MAX_THREADS = 0,
    ATTRIBUTE_REGISTERS = 4,
    ATTRIBUTE_PTX_VERSION = 5,
    ATTRIBUTE_BINARY_VERSION = 6,
    ATTRIBUTE_DYNAMIC_SHARED_BYTES = 8,
    ATTRIBUTE_COUNT = 16
};

struct module {
    struct object object;
    struct function *functions;
};

static enum behaviour behaviour_of(const char *name, int parameter_count)
{
    if (strncmp(name, "work", 4) == 0 && parameter_count >= 1)
        return BEHAVIOUR_WORK;
    if (strcmp(name, "wait_flag") == 0 && parameter_count >= 3)
        return BEHAVIOUR_WAIT_FLAG;
    if (strcmp(name, "set_flag") == 0 && parameter_count >= 2)
        return BEHAVIOUR_SET_FLAG;
    if (strcmp(name, "add_one") == 0 && parameter_count >= 1)
        return BEHAVIOUR_ADD_ONE;
    return BEHAVIOUR_BRIEF;
}

/* The next use of a directive outside comments and before `end`, or NULL. */
static const char *find_directive(const char *at, const char *end, const char *directive)
{
    size_t length = strlen(directive);
    for (; at && at < end; at = at ? at + 1 : NULL) {
        if (at[0] == '/' && at[1] == '/')
            at = strchr(at, '\n');
        else if (at[0] == '/' && at[1] == '*')
            at = strstr(at + 2, "*/");
        else if (strncmp(at, directive, length) == 0)
            return at + length;
    }
    return NULL;
}

static void add_entry(struct module *module, const char *at)
{
    at += strspn(at, SPACE);
    size_t length = strcspn(at, SPACE "({");
    struct function *function = object_new(HANDLE_FUNCTION, sizeof *function, NULL, NULL);
    function->name = memcpy(must_allocate(length + 1), at, length);
    const char *body = at + strcspn(at, "{");
    while ((at = find_directive(at, body, ".param")))
        function->parameter_count++;
    function->behaviour = behaviour_of(function->name, function->parameter_count);
    function->context = module->object.owner;
    function->dynamic_shared_bytes = DEFAULT_SHARED_BYTES;
    function->block[0] = function->block[1] = function->block[2] = 1;
    function->next = module->functions;
    module->functions = function;
}

static void destroy_module(void *object)
{
    struct function *next = NULL;
    for (struct function *f = ((struct module *)object)->functions; f; f = next) {
        next = f->next;
        free(f->name);
        object_delete(f);
    }
}

CUresult module_load(void *handle, const void *image, struct context *owner)
{
    if (!handle || !image)
        return CUDA_ERROR_INVALID_VALUE;
    const char *at = image;
    const char *end = at + strlen(at);
    if (!find_directive(at, end, ".version"))
        return CUDA_ERROR_INVALID_IMAGE;
    struct module *module = object_new(HANDLE_MODULE, sizeof *module, owner, destroy_module);
    while ((at = find_directive(at, end, ".entry")))
        add_entry(module, at);
    memcpy(handle, &module->object.handle, sizeof(void *));
    return CUDA_SUCCESS;
}

CUresult module_unload(const void *handle)
{
    struct module *module = object_find(HANDLE_MODULE, handle);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    object_delete(module);
    return CUDA_SUCCESS;
}

CUresult module_function(void *function, const void *handle, const char *name)
{
    const struct module *module = object_find(HANDLE_MODULE, handle);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!function || !name)
        return CUDA_ERROR_INVALID_VALUE;
    const struct function *found = module->functions;
    while (found && strcmp(found->name, name) != 0)
        found = found->next;
    if (!found)
        return CUDA_ERROR_NOT_FOUND;
    memcpy(function, &found->object.handle, sizeof(void *));
    return CUDA_SUCCESS;
}

CUresult function_find(const void *handle, struct function **function)
{
    *function = object_find(HANDLE_FUNCTION, handle);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult function_of_kernel(CUfunction *function, CUkernel kernel)
{
    struct function *found = NULL;
    TRY(function_find(kernel, &found));
    return ANSWER(function, found->object.handle);
}

CUresult function_name(const char **name, const void *handle)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    return ANSWER(name, function->name);
}

CUresult function_get_attribute(int *value, int attribute, const void *handle)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    int version = (settings.model->major * 10) + settings.model->minor;
    const int values[ATTRIBUTE_COUNT] = {
        [ATTRIBUTE_MAX_THREADS] = MAX_BLOCK_THREADS,
        [ATTRIBUTE_REGISTERS] = REGISTER_COUNT,
        [ATTRIBUTE_PTX_VERSION] = version,
        [ATTRIBUTE_BINARY_VERSION] = version,
        [ATTRIBUTE_DYNAMIC_SHARED_BYTES] = function->dynamic_shared_bytes,
    };
    if (attribute < 0 || attribute >= ATTRIBUTE_COUNT)
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(value, values[attribute]);
}

CUresult function_set_attribute(const void *handle, int attribute, int value)
{
    struct function *function = NULL;
    TRY(function_find(handle, &function));
    if (attribute > ATTRIBUTE_DYNAMIC_SHARED_BYTES && attribute < ATTRIBUTE_COUNT)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (attribute != ATTRIBUTE_DYNAMIC_SHARED_BYTES || value < 0 || value > MOST_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    function->dynamic_shared_bytes = value;
    return CUDA_SUCCESS;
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

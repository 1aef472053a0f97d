#include "cuda/code/library.h"

#include "cuda/code/tuning.h"
#include "cuda/context.h"

#include <stdlib.h>
#include <string.h>

struct library {
    struct object object;
    struct library *next;
    struct image *image;
    struct function **kernels;
    CUmodule *modules; /* some may have died with their contexts */
    size_t module_count;
};

static struct library *libraries;
static bool eager;

void library_read_loading_mode(void)
{
    const char *mode = getenv("CUDA_MODULE_LOADING");
    eager = mode && strcmp(mode, "EAGER") == 0;
}

CUmoduleLoadingMode library_loading_mode(void)
{
    return eager ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
}

static CUresult module_in(struct library *library, struct context *context, struct module **module)
{
    for (size_t i = library->module_count; i-- > 0;) {
        *module = object_peek(HANDLE_MODULE, library->modules[i]);
        if (!*module)
            library->modules[i] = library->modules[--library->module_count];
        else if ((*module)->object.owner == context)
            return CUDA_SUCCESS;
    }
    TRY(module_new(library->image, context, module));
    (*module)->of_library = true;
    for (size_t i = 0; i < library->image->ptx->entry_count; i++)
        (*module)->functions[i]->kernel = library->kernels[i];
    library->modules = must_grow(library->modules, library->module_count, sizeof(CUmodule));
    library->modules[library->module_count++] = (*module)->object.handle;
    return CUDA_SUCCESS;
}

CUresult library_load_eagerly(struct context *context)
{
    for (struct library *library = libraries; library && eager; library = library->next)
        TRY(module_in(library, context, &(struct module *){NULL}));
    return CUDA_SUCCESS;
}

CUresult library_resolve(const void *handle, struct context *context, struct function **function)
{
    TRY(function_find(handle, function));
    struct library *library = (*function)->library;
    if (!library)
        return (*function)->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    struct module *module = NULL;
    TRY(module_in(library, context, &module));
    *function = module->functions[(*function)->entry - library->image->ptx->entries];
    return CUDA_SUCCESS;
}

static void destroy_library(void *object)
{
    struct library *library = object;
    struct library **link = &libraries;
    while (*link != library)
        link = &(*link)->next;
    *link = library->next;
    for (size_t i = 0; i < library->module_count; i++) {
        struct module *module = object_peek(HANDLE_MODULE, library->modules[i]);
        if (module)
            object_delete(module);
    }
    free(library->modules);
    functions_delete(library->kernels, library->image->ptx);
    image_drop(library->image);
}

CUresult library_load(CUlibrary *handle, struct source source)
{
    struct image *image = NULL;
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(image_load(source, &image));
    struct library *library = object_new(HANDLE_LIBRARY, sizeof *library, NULL, destroy_library);
    library->image = image;
    library->kernels = functions_new(HANDLE_KERNEL, image->ptx);
    for (size_t i = 0; i < image->ptx->entry_count; i++)
        library->kernels[i]->library = library;
    library->next = libraries;
    libraries = library;
    for (struct context *context = context_first(); context && eager; context = context->next) {
        CUresult result = module_in(library, context, &(struct module *){NULL});
        if (result != CUDA_SUCCESS) {
            object_delete(library);
            return result;
        }
    }
    *handle = library->object.handle;
    return CUDA_SUCCESS;
}

static CUresult find_library(CUlibrary handle, struct library **library)
{
    *library = object_find(HANDLE_LIBRARY, handle);
    return *library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult library_unload(CUlibrary handle)
{
    struct library *library = NULL;
    TRY(find_library(handle, &library));
    object_delete(library);
    return CUDA_SUCCESS;
}

CUresult library_kernel(CUkernel *kernel, CUlibrary handle, const char *name)
{
    struct library *library = NULL;
    size_t index = 0;
    TRY(find_library(handle, &library));
    TRY(image_check_target(library->image));
    TRY(ptx_find_entry(library->image->ptx, name, &index));
    return ANSWER(kernel, library->kernels[index]->object.handle);
}

CUresult library_function(CUfunction *function, CUkernel kernel)
{
    struct function *found = NULL;
    TRY(function_find_kind(HANDLE_KERNEL, kernel, &found));
    TRY(library_resolve(kernel, context_current(), &found));
    return ANSWER(function, found->object.handle);
}

/* It needs no context, but loads the library into the current one if that is on the device. */
CUresult library_set_attribute(CUkernel kernel, int attribute, int value, CUdevice device)
{
    struct context *context = NULL;
    if (context_find(NULL, &context) == CUDA_SUCCESS && context->device == device)
        TRY(library_resolve(kernel, context, &(struct function *){NULL}));
    return tuning_set(HANDLE_KERNEL, kernel, attribute, value, device);
}

CUresult library_of_kernel(CUlibrary *library, CUkernel kernel)
{
    struct function *found = NULL;
    TRY(function_find_kind(HANDLE_KERNEL, kernel, &found));
    return ANSWER(library, found->library->object.handle);
}

CUresult library_module(CUmodule *module, CUlibrary handle)
{
    struct library *library = NULL;
    struct module *found = NULL;
    TRY(find_library(handle, &library));
    TRY(module_in(library, context_current(), &found));
    return ANSWER(module, found->object.handle);
}

CUresult library_variable(CUdeviceptr *address, size_t *bytes, CUlibrary handle, const char *name,
                          bool managed)
{
    struct library *library = NULL;
    struct module *module = NULL;
    TRY(find_library(handle, &library));
    TRY(module_in(library, context_current(), &module));
    return image_variable(address, bytes, library->image, managed ? NULL : &module->variables,
                          name);
}

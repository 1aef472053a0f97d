#include "cuda/code/module.h"

#include "cuda/memory/pool.h"
#include "machine/machine.h"

/* Variables that come to less than this lie with the code. */
#define OWN_BLOCKS_FROM_BYTES (BLOCK_BYTES / 4)

static uint64_t own_bytes(const struct ptx *ptx)
{
    return ptx->plain_bytes < OWN_BLOCKS_FROM_BYTES ? 0 : round_up(ptx->plain_bytes, BLOCK_BYTES);
}

static uint64_t stored_bytes(const struct ptx *ptx)
{
    return ptx->code_bytes + (own_bytes(ptx) ? 0 : ptx->plain_bytes);
}

static void destroy_module(void *object)
{
    struct module *module = object;
    struct context *context = module->object.owner;
    const struct ptx *ptx = module->image->ptx;
    machine_return_bytes(context->card, own_bytes(ptx));
    footprint_return(&context->footprint, STORE_CODE, stored_bytes(ptx));
    functions_delete(module->functions, ptx);
    image_remove_variables(&module->variables);
    image_drop(module->image);
}

CUresult module_new(struct image *image, struct context *context, struct module **module)
{
    const struct ptx *ptx = image->ptx;
    TRY(image_check_target(image));
    TRY(footprint_take(&context->footprint, STORE_CODE, stored_bytes(ptx)));
    if (own_bytes(ptx) && !pool_take_card_bytes(context->card, own_bytes(ptx))) {
        footprint_return(&context->footprint, STORE_CODE, stored_bytes(ptx));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct module *made = object_new(HANDLE_MODULE, sizeof *made, context, destroy_module);
    made->image = image_keep(image);
    made->functions = functions_new(HANDLE_FUNCTION, ptx);
    for (size_t i = 0; i < ptx->entry_count; i++) {
        made->functions[i]->context = context;
        made->functions[i]->module = made->object.handle;
    }
    if (ptx->plain_bytes) {
        made->variables = space_on_device(ptx->plain_bytes, BLOCK_BYTES);
        image_place_variables(image, &made->variables, context->device);
    }
    *module = made;
    return CUDA_SUCCESS;
}

CUresult module_load(CUmodule *handle, struct source source)
{
    struct image *image = NULL;
    struct module *module = NULL;
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(image_load(source, &image));
    CUresult result = module_new(image, context_current(), &module);
    image_drop(image);
    return result == CUDA_SUCCESS ? ANSWER(handle, module->object.handle) : result;
}

static CUresult find_module(CUmodule handle, struct module **module)
{
    *module = object_find(HANDLE_MODULE, handle);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult module_unload(CUmodule handle)
{
    struct module *module = NULL;
    TRY(find_module(handle, &module));
    if (module->of_library)
        return CUDA_ERROR_NOT_PERMITTED;
    object_delete(module);
    return CUDA_SUCCESS;
}

CUresult module_function(CUfunction *function, CUmodule handle, const char *name)
{
    struct module *module = NULL;
    size_t index = 0;
    TRY(find_module(handle, &module));
    TRY(ptx_find_entry(module->image->ptx, name, &index));
    return ANSWER(function, module->functions[index]->object.handle);
}

CUresult module_variable(CUdeviceptr *address, size_t *bytes, CUmodule handle, const char *name)
{
    struct module *module = NULL;
    TRY(find_module(handle, &module));
    return image_variable(address, bytes, module->image, &module->variables, name);
}

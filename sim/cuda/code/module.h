/* An image's code and plain variables in one context. */
#ifndef TRANCHE_SIM_CUDA_CODE_MODULE_H
#define TRANCHE_SIM_CUDA_CODE_MODULE_H

#include "cuda/code/function.h"
#include "cuda/code/image.h"

struct module {
    struct object object;
    struct image *image;
    struct function **functions;
    struct space variables;
    bool of_library;
};

CUresult module_new(struct image *image, struct context *context, struct module **module);

CUresult module_load(CUmodule *handle, struct source source);
CUresult module_unload(CUmodule handle);
CUresult module_function(CUfunction *function, CUmodule handle, const char *name);
CUresult module_variable(CUdeviceptr *address, size_t *bytes, CUmodule handle, const char *name);

#endif

/* A library belongs to no context. Each gets a module of it at first use, or at once when
 * CUDA_MODULE_LOADING is EAGER. */
#ifndef TRANCHE_SIM_CUDA_CODE_LIBRARY_H
#define TRANCHE_SIM_CUDA_CODE_LIBRARY_H

#include "cuda/code/module.h"

/* For cuInit. */
void library_read_loading_mode(void);
CUmoduleLoadingMode library_loading_mode(void);

/* For a new context. */
CUresult library_load_eagerly(struct context *context);

/* The function that a function or kernel handle stands for in this context. */
CUresult library_resolve(const void *handle, struct context *context, struct function **function);

CUresult library_load(CUlibrary *handle, struct source source);
CUresult library_unload(CUlibrary handle);
CUresult library_kernel(CUkernel *kernel, CUlibrary handle, const char *name);
CUresult library_of_kernel(CUlibrary *library, CUkernel kernel);
CUresult library_function(CUfunction *function, CUkernel kernel);
CUresult library_set_attribute(CUkernel kernel, int attribute, int value, CUdevice device);
CUresult library_module(CUmodule *module, CUlibrary handle);
CUresult library_variable(CUdeviceptr *address, size_t *bytes, CUlibrary handle, const char *name,
                          bool managed);

#endif

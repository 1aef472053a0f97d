/* The module and library rows of the table in exports.h. */
#ifndef TRANCHE_SIM_CUDA_EXPORTS_CODE_H
#define TRANCHE_SIM_CUDA_EXPORTS_CODE_H

// clang-format off

#define EXPORTS_MODULE(X) \
    ONE(X, cuModuleLoad, , 2000, CONTEXT, (CUmodule *module, const char *path), \
        module_load(module, (struct source){.path = path})) \
    ONE(X, cuModuleLoadData, , 2000, CONTEXT, (CUmodule *module, const void *image), \
        module_load(module, (struct source){.text = image})) \
    ONE(X, cuModuleLoadDataEx, , 2010, CONTEXT, \
        (CUmodule *module, const void *image, unsigned count, int *options, void **values), \
        module_load(module, (struct source){.text = image})) \
    ONE(X, cuModuleLoadFatBinary, , 2000, CONTEXT, (CUmodule *module, const void *image), \
        module_load(module, (struct source){.text = image})) \
    ONE(X, cuModuleUnload, , 2000, INIT, (CUmodule module), module_unload(module)) \
    ONE(X, cuModuleGetFunction, , 2000, INIT, (CUfunction *f, CUmodule module, const char *name), \
        module_function(f, module, name)) \
    ONE(X, cuModuleGetGlobal, _v2, 3020, INIT, \
        (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name), \
        module_variable(address, bytes, module, name)) \
    ONE(X, cuModuleGetLoadingMode, , 11070, INIT, (CUmoduleLoadingMode *mode), \
        ANSWER(mode, library_loading_mode()))

#define EXPORTS_LIBRARY(X) \
    ONE(X, cuLibraryLoadData, , 12000, INIT, \
        (CUlibrary *library, const void *image, int *jit_options, void **jit_values, \
         unsigned jit_count, int *options, void **values, unsigned count), \
        library_load(library, (struct source){.text = image})) \
    ONE(X, cuLibraryLoadFromFile, , 12000, INIT, \
        (CUlibrary *library, const char *path, int *jit_options, void **jit_values, \
         unsigned jit_count, int *options, void **values, unsigned count), \
        library_load(library, (struct source){.path = path})) \
    ONE(X, cuLibraryUnload, , 12000, INIT, (CUlibrary library), library_unload(library)) \
    ONE(X, cuLibraryGetKernel, , 12000, INIT, \
        (CUkernel *kernel, CUlibrary library, const char *name), \
        library_kernel(kernel, library, name)) \
    ONE(X, cuLibraryGetModule, , 12000, CONTEXT, (CUmodule *module, CUlibrary library), \
        library_module(module, library)) \
    ONE(X, cuLibraryGetGlobal, , 12000, CONTEXT, \
        (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name), \
        library_variable(address, bytes, library, name, false)) \
    ONE(X, cuLibraryGetManaged, , 12000, CONTEXT, \
        (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name), \
        library_variable(address, bytes, library, name, true)) \
    ONE(X, cuLibraryGetUnifiedFunction, , 12000, CONTEXT, \
        (void **function, CUlibrary library, const char *name), \
        (found = library_module(&(CUmodule){NULL}, library)) ? found : CUDA_ERROR_NOT_FOUND) \
    ONE(X, cuKernelGetLibrary, , 12050, INIT, (CUlibrary *library, CUkernel kernel), \
        library_of_kernel(library, kernel)) \
    ONE(X, cuKernelGetFunction, , 12000, CONTEXT, (CUfunction *f, CUkernel kernel), \
        library_function(f, kernel))

#define EXPORTS_FUNCTION(X) \
    ONE(X, cuFuncLoad, , 12040, INIT, (CUfunction f), function_load(f)) \
    ONE(X, cuFuncIsLoaded, , 12040, INIT, (CUfunctionLoadingState *state, CUfunction f), \
        function_is_loaded(state, f)) \
    ONE(X, cuFuncGetName, , 12030, INIT, (const char **name, CUfunction f), \
        function_name(name, f)) \
    ONE(X, cuKernelGetName, , 12030, INIT, (const char **name, CUkernel kernel), \
        function_name(name, kernel)) \
    ONE(X, cuFuncGetAttribute, , 2020, INIT, (int *value, int attribute, CUfunction f), \
        function_get_attribute(value, attribute, HANDLE_FUNCTION, f, 0)) \
    ONE(X, cuFuncSetAttribute, , 9000, INIT, (CUfunction f, int attribute, int value), \
        tuning_set(HANDLE_FUNCTION, f, attribute, value, 0)) \
    ONE(X, cuFuncGetModule, , 11000, INIT, (CUmodule *module, CUfunction f), \
        function_module(module, f)) \
    ONE(X, cuFuncSetCacheConfig, , 3000, INIT, (CUfunction f, int config), \
        tuning_set_cache(HANDLE_FUNCTION, f, config, 0)) \
    ONE(X, cuKernelSetCacheConfig, , 12000, INIT, (CUkernel kernel, int config, CUdevice dev), \
        ON_DEVICE(dev, tuning_set_cache(HANDLE_KERNEL, kernel, config, dev))) \
    ONE(X, cuCtxSetCacheConfig, , 3020, CONTEXT, (int config), \
        tuning_set_cache(HANDLE_CONTEXT, NULL, config, context_current()->device)) \
    ONE(X, cuKernelGetAttribute, , 12000, INIT, \
        (int *value, int attribute, CUkernel kernel, CUdevice dev), \
        ON_DEVICE(dev, function_get_attribute(value, attribute, HANDLE_KERNEL, kernel, dev))) \
    ONE(X, cuKernelSetAttribute, , 12000, INIT, \
        (int attribute, int value, CUkernel kernel, CUdevice dev), \
        ON_DEVICE(dev, library_set_attribute(kernel, attribute, value, dev))) \
    ONE(X, cuOccupancyMaxActiveBlocksPerMultiprocessor, , 6050, CONTEXT, \
        (int *blocks, CUfunction f, int threads, size_t shared), \
        occupancy_blocks(blocks, f, threads, shared)) \
    ONE(X, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, , 7000, CONTEXT, \
        (int *blocks, CUfunction f, int threads, size_t shared, unsigned flags), \
        occupancy_blocks(blocks, f, threads, shared)) \
    ONE(X, cuOccupancyAvailableDynamicSMemPerBlock, , 10020, CONTEXT, \
        (size_t *shared, CUfunction f, int blocks, int threads), \
        occupancy_spare_shared(shared, f, blocks, threads)) \
    ONE(X, cuOccupancyMaxPotentialClusterSize, , 11070, CONTEXT, \
        (int *blocks, CUfunction f, const CUlaunchConfig *config), \
        shape_largest_cluster(blocks, f, config)) \
    ONE(X, cuOccupancyMaxPotentialBlockSize, , 6050, CONTEXT, \
        (int *blocks, int *threads, CUfunction f, shared_bytes_fn shared_of, size_t shared, \
         int most), occupancy_best_block(blocks, threads, f, shared, most)) \
    ONE(X, cuOccupancyMaxPotentialBlockSizeWithFlags, , 7000, CONTEXT, \
        (int *blocks, int *threads, CUfunction f, shared_bytes_fn shared_of, size_t shared, \
         int most, unsigned flags), occupancy_best_block(blocks, threads, f, shared, most))

// clang-format on

#endif

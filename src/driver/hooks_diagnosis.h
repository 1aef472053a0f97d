/* The rows of driver/hooks.h for the functions that only a failed launch makes our business. */
#ifndef TRANCHE_DRIVER_HOOKS_DIAGNOSIS_H
#define TRANCHE_DRIVER_HOOKS_DIAGNOSIS_H

// clang-format off

#define HOOKS_DIAGNOSIS(X) \
    HOOK_ONE(X, CALL, cuLibraryGetKernel, , 12000, \
        (CUkernel *kernel, CUlibrary library, const char *name), (kernel, library, name), \
        loads_get_kernel) \
    HOOK_ONE(X, NOTE, cuFuncSetBlockShape, , 2000, (CUfunction f, int x, int y, int z), \
        (f, x, y, z), notes_set_block(f, x, y, z))

#define CALLS_DIAGNOSIS(X) \
    X(OPTIONAL, cuFuncGetName, (const char **name, CUfunction f)) \
    X(OPTIONAL, cuFuncGetParamInfo, (CUfunction f, size_t index, size_t *offset, size_t *bytes)) \
    X(REQUIRED, cuGetErrorName, (CUresult result, const char **name)) \
    X(REQUIRED, cuGraphKernelNodeGetAttribute, \
      (CUgraphNode node, CUlaunchAttributeID which, CUlaunchAttributeValue *value)) \
    X(OPTIONAL, cuKernelGetName, (const char **name, CUkernel kernel)) \
    X(OPTIONAL, cuLogsDumpToMemory, (unsigned *position, char *text, size_t *bytes, unsigned flags))

// clang-format on

#endif

/* Modules and libraries. Only the names and parameter counts of a PTX text's entries are read. */
#ifndef TRANCHE_SIM_CUDA_MODULE_H
#define TRANCHE_SIM_CUDA_MODULE_H

#include "cuda/call.h"

enum behaviour {
    BEHAVIOUR_BRIEF,
    BEHAVIOUR_WORK,
    BEHAVIOUR_WAIT_FLAG,
    BEHAVIOUR_SET_FLAG,
    BEHAVIOUR_ADD_ONE
};

enum {
    MAX_BLOCK_THREADS = 1024,
    PARAMETER_BYTES = 64 /* more than any behaviour reads */
};

/* A module's function, or a library's kernel. */
struct function {
    struct object object;
    struct function *next;
    struct context *context; /* NULL for a kernel */
    char *name;
    enum behaviour behaviour;
    int parameter_count;
    int dynamic_shared_bytes;

    /* For cuLaunch and cuLaunchGrid. */
    unsigned block[3];
    char parameters[PARAMETER_BYTES];
};

/* `owner` is NULL for a library. */
CUresult module_load(void *handle, const void *image, struct context *owner);
CUresult module_unload(const void *handle);
CUresult module_function(void *function, const void *handle, const char *name);

CUresult function_find(const void *handle, struct function **function);
CUresult function_of_kernel(CUfunction *function, CUkernel kernel);
CUresult function_name(const char **name, const void *handle);
CUresult function_get_attribute(int *value, int attribute, const void *handle);
CUresult function_set_attribute(const void *handle, int attribute, int value);
CUresult function_set_block(CUfunction handle, int x, int y, int z);
CUresult function_set_parameter(CUfunction handle, int offset, const void *value, unsigned bytes);

#endif

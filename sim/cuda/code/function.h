/* A module's functions, and a library's kernels. */
#ifndef TRANCHE_SIM_CUDA_CODE_FUNCTION_H
#define TRANCHE_SIM_CUDA_CODE_FUNCTION_H

#include "cuda/code/ptx.h"

enum behaviour {
    BEHAVIOUR_BRIEF,
    BEHAVIOUR_WORK,
    BEHAVIOUR_WAIT_FLAG,
    BEHAVIOUR_SET_FLAG,
    BEHAVIOUR_ADD_ONE,
    BEHAVIOUR_MARK_SMS
};

enum {
    MAX_BLOCK_THREADS = 1024,
    WARP_THREADS = 32,
    PARAMETER_BYTES = 64 /* more than any behaviour reads */
};

struct function {
    struct object object;
    const struct entry *entry;
    enum behaviour behaviour;
    struct context *context;       /* of a function */
    const struct function *kernel; /* that a function came from, if any */
    struct library *library;       /* of a kernel */
    CUmodule module;               /* of a function */
    struct tuning *tunings;        /* the attributes that were set on it */

    /* For cuLaunch and cuLaunchGrid. */
    unsigned block[3];
    unsigned shared_bytes;
    char parameters[PARAMETER_BYTES];
};

/* One for each entry. The kind is HANDLE_FUNCTION or HANDLE_KERNEL. */
struct function **functions_new(enum handle_kind kind, const struct ptx *ptx);
void functions_delete(struct function **functions, const struct ptx *ptx);

/* A function or a kernel. */
CUresult function_find(const void *handle, struct function **function);
CUresult function_find_kind(enum handle_kind kind, const void *handle, struct function **function);

CUresult function_module(CUmodule *module, CUfunction handle);
CUresult function_name(const char **name, const void *handle);
CUresult function_load(CUfunction handle);
CUresult function_is_loaded(CUfunctionLoadingState *state, CUfunction handle);
CUresult function_get_attribute(int *value, int attribute, enum handle_kind kind,
                                const void *handle, CUdevice device);
CUresult function_set_block(CUfunction handle, int x, int y, int z);
CUresult function_set_shared(CUfunction handle, unsigned bytes);
CUresult function_set_parameter(CUfunction handle, int offset, const void *value, unsigned bytes);

#endif

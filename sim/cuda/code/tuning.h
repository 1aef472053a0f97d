/* The attributes that a program can set: on a function, or on a kernel for one device. */
#ifndef TRANCHE_SIM_CUDA_CODE_TUNING_H
#define TRANCHE_SIM_CUDA_CODE_TUNING_H

#include "cuda/code/function.h"
#include "engine/engine.h"

enum {
    DEFAULT_SHARED_BYTES = 49152,
    MOST_SHARED_BYTES = 232448
};

/* A function's own value, or else its kernel's, or else the default. A function ignores `device`.
 */
int tuning_value(const struct function *function, CUfunction_attribute attribute, CUdevice device);

CUresult tuning_set(enum handle_kind kind, const void *handle, int attribute, int value,
                    CUdevice device);
CUresult tuning_set_cache(enum handle_kind kind, const void *handle, int config, CUdevice device);
void tuning_delete(struct function *function);

/* A set waits for the device's last copy to or from pageable memory. It takes over the mark. */
void tuning_note_pageable_copy(CUdevice device, struct mark *end);

#endif

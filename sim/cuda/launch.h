#ifndef TRANCHE_SIM_CUDA_LAUNCH_H
#define TRANCHE_SIM_CUDA_LAUNCH_H

#include "cuda/stream.h"

struct launch {
    CUfunction function;
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void **params, **extra;
    bool cooperative;
};

CUresult launch_kernel(struct stream *stream, struct launch launch);
CUresult launch_with_config(const CUlaunchConfig *config, CUfunction function, void **params,
                            void **extra);
CUresult launch_on_devices(const CUDA_LAUNCH_PARAMS *list, unsigned count);
CUresult launch_grid(struct stream *stream, CUfunction handle, int width, int height);
CUresult launch_occupancy(int *blocks, CUfunction handle, int threads);

#endif

/* The driver's types and constants that only the simulator needs. */
#ifndef TRANCHE_SIM_CUDA_TYPES_H
#define TRANCHE_SIM_CUDA_TYPES_H

#include "driver/cuda_memory_types.h"

#define CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED ((CUresult)712)
#define CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED ((CUresult)713)

struct CUctxCreateParams_st {
    CUexecAffinityParam *execAffinityParams;
    int numExecAffinityParams;
    void *cigParams;
};

#endif

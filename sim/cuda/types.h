/* The driver's types and constants that only the simulator needs. */
#ifndef TRANCHE_SIM_CUDA_TYPES_H
#define TRANCHE_SIM_CUDA_TYPES_H

#include "driver/cuda_types.h"

#define CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED ((CUresult)712)
#define CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED ((CUresult)713)

typedef struct CUkern_st *CUkernel;
typedef struct CUlib_st *CUlibrary;

struct CUctxCreateParams_st {
    CUexecAffinityParam *execAffinityParams;
    int numExecAffinityParams;
    void *cigParams;
};

struct CUDA_ARRAY_DESCRIPTOR_st {
    size_t Width, Height;
    unsigned Format, NumChannels;
};

struct CUDA_ARRAY3D_DESCRIPTOR_st {
    size_t Width, Height, Depth;
    unsigned Format, NumChannels, Flags;
};

typedef struct {
    cuuint64_t flags;
    CUstream hUploadStream;
    CUgraphNode hErrNode_out;
    unsigned result_out;
} CUDA_GRAPH_INSTANTIATE_PARAMS;

#endif

/* The driver's types that only these paths fill in. A test holds them against NVIDIA's headers. */
#ifndef TRANCHE_BENCH_MEMORY_TYPES_H
#define TRANCHE_BENCH_MEMORY_TYPES_H

#include "driver/cuda_types.h"

enum {
    BENCH_AD_FORMAT_FLOAT = 0x20,
    BENCH_LIMIT_STACK_SIZE = 0,
    BENCH_LIMIT_MALLOC_HEAP_SIZE = 2,
    BENCH_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
    BENCH_MEM_ALLOCATION_TYPE_PINNED = 1
};

typedef struct {
    size_t Width, Height;
    unsigned Format, NumChannels;
} BenchArray;

typedef struct {
    size_t Width, Height, Depth;
    unsigned Format, NumChannels, Flags;
} BenchArray3D;

typedef struct {
    CUmemLocation location;
    unsigned flags;
} BenchAccess;

typedef struct {
    CUmemPoolProps poolProps;
    const void *accessDescs;
    size_t accessDescCount;
    size_t bytesize;
    CUdeviceptr dptr;
} BenchAllocNode;

#endif

/* How many blocks of a kernel fit on an SM, and the queries that follow from that. */
#ifndef TRANCHE_SIM_CUDA_CODE_OCCUPANCY_H
#define TRANCHE_SIM_CUDA_CODE_OCCUPANCY_H

#include "cuda/code/function.h"

/* By their threads alone. */
uint64_t occupancy_by_threads(uint64_t threads);

/* Of a function, by its threads, registers and shared memory. */
uint64_t occupancy_of(const struct function *function, uint64_t threads, uint64_t shared_bytes);

CUresult occupancy_blocks(int *blocks, CUfunction handle, int threads, size_t shared_bytes);
CUresult occupancy_best_block(int *blocks, int *threads, CUfunction handle, size_t shared_bytes,
                              int most_threads);
CUresult occupancy_spare_shared(size_t *shared_bytes, CUfunction handle, int blocks, int threads);

#endif

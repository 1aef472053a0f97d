/* The memory that a context takes with no allocation by the program. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_FOOTPRINT_H
#define TRANCHE_SIM_CUDA_MEMORY_FOOTPRINT_H

#include "cuda/call.h"

enum {
    LIMIT_COUNT = 7
};

/* Each has some room from the start, and then grows by blocks. */
enum store {
    STORE_STREAMS,
    STORE_GRAPHS,
    STORE_CODE,
    STORE_GREENS,
    STORE_COUNT
};

struct footprint {
    int card;
    uint64_t limits[LIMIT_COUNT];
    uint64_t fixed_bytes, stack_bytes, heap_bytes;
    struct {
        uint64_t used_bytes, charged_bytes;
    } stores[STORE_COUNT];
};

/* What running a kernel asks of its context. */
struct kernel_needs {
    uint64_t local_bytes;
    bool heap;
    bool too_many_registers; /* of a graph's node */
};

CUresult footprint_create(struct footprint *footprint, int card);
void footprint_destroy(const struct footprint *footprint);

CUresult footprint_take(struct footprint *footprint, enum store store, uint64_t bytes);
void footprint_return(struct footprint *footprint, enum store store, uint64_t bytes);

CUresult footprint_fit_stack(struct footprint *footprint, uint64_t local_bytes);
CUresult footprint_fit_kernel(struct footprint *footprint, struct kernel_needs needs);

CUresult footprint_get_limit(const struct footprint *footprint, CUlimit limit, size_t *value);
CUresult footprint_set_limit(struct footprint *footprint, CUlimit limit, size_t value);

#endif

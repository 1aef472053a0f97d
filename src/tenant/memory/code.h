/* A kernel's first launch in a context, which may load its code, deepen the stack or take the heap.
 * Later launches take nothing, and are told apart by a stamp, or else by a look at a table. */
#ifndef TRANCHE_TENANT_MEMORY_CODE_H
#define TRANCHE_TENANT_MEMORY_CODE_H

#include "tenant/memory/measure.h"

/* Rises when what we know of code may no longer hold. Never 0. */
extern atomic_uint code_epoch;

/* Stands for a handle in a context. Never 0. */
static inline uint64_t code_key(CUcontext context, const void *handle)
{
    return (((uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15)) ^ (uintptr_t)context) | 1;
}

/* Whoever takes this, and then finds that a launch is not the kernel's first, may keep it. While it
 * stays the same, no launch is a first one. The hash stands for the kernel. */
static inline uint32_t code_stamp(CUcontext context, uint64_t hash)
{
    uint64_t epoch = atomic_load_explicit(&code_epoch, memory_order_acquire);
    uint64_t mixed = (hash ^ (uintptr_t)context ^ (epoch << 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(mixed >> 32);
}

/* The caller holds no lock for these. */

bool code_is_remembered(uint64_t key);

/* Does nothing if code_epoch has risen since it was `epoch`. */
void code_remember(uint64_t key, unsigned epoch);

/* After code was unloaded, a stack was made shallower, or a context ended. */
void code_forget(void);

struct debut {
    uint64_t key; /* 0: it is no first launch */
    unsigned epoch;
    struct measure measure;
};

/* Around a launch. After an error the launch is refused, and code_end_launch is not called. */
CUresult code_begin_launch(struct debut *debut, CUcontext context, CUfunction function);
void code_end_launch(struct debut *debut, bool launched);

/* Before a call that loads a kernel and does not run it. A NULL context is the current one. */
CUresult code_preload(CUcontext context, CUfunction function);

/* The same, if the current context is on this device. */
CUresult code_preload_on(CUdevice ordinal, CUkernel kernel);

/* Before a kernel is put in a graph's node. */
CUresult code_preload_node_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *params);
CUresult code_preload_node_v2(const CUDA_KERNEL_NODE_PARAMS_v2 *params);
CUresult code_preload_node(const CUgraphNodeParams *params);
CUresult code_capture_launch(CUstream stream, CUfunction function);

#endif

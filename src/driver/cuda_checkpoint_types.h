/* The driver's types for moving a process's GPU memory to the host and back, and its functions for
 * that, which another process calls. */
#ifndef TRANCHE_DRIVER_CUDA_CHECKPOINT_TYPES_H
#define TRANCHE_DRIVER_CUDA_CHECKPOINT_TYPES_H

#include "driver/cuda_types.h"

#define CHECKPOINT_SINCE 12080

typedef enum {
    CU_PROCESS_STATE_RUNNING = 0,
    CU_PROCESS_STATE_LOCKED = 1,
    CU_PROCESS_STATE_CHECKPOINTED = 2,
    CU_PROCESS_STATE_FAILED = 3
} CUprocessState;

typedef struct {
    unsigned timeoutMs;
    unsigned reserved0;
    cuuint64_t reserved1[7];
} CUcheckpointLockArgs;

typedef struct {
    cuuint64_t reserved[8];
} CUcheckpointCheckpointArgs;

typedef struct {
    void *gpuPairs;
    unsigned gpuPairsCount;
    char reserved[44];
    cuuint64_t reserved1;
} CUcheckpointRestoreArgs;

typedef struct {
    cuuint64_t reserved[8];
} CUcheckpointUnlockArgs;

// clang-format off

/* X(symbol, params) */
#define CHECKPOINT_CALLS(X) \
    X(cuDriverGetVersion, (int *version)) \
    X(cuInit, (unsigned flags)) \
    X(cuGetErrorName, (CUresult code, const char **text)) \
    X(cuCheckpointProcessGetState, (int pid, CUprocessState *state)) \
    X(cuCheckpointProcessLock, (int pid, CUcheckpointLockArgs *args)) \
    X(cuCheckpointProcessCheckpoint, (int pid, CUcheckpointCheckpointArgs *args)) \
    X(cuCheckpointProcessRestore, (int pid, CUcheckpointRestoreArgs *args)) \
    X(cuCheckpointProcessUnlock, (int pid, CUcheckpointUnlockArgs *args))

// clang-format on

#endif

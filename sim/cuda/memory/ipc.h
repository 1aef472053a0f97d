/* Plain memory that another process opens. The two share its cost, and not its data. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_IPC_H
#define TRANCHE_SIM_CUDA_MEMORY_IPC_H

#include "cuda/call.h"

CUresult ipc_export(CUipcMemHandle *handle, CUdeviceptr address);
CUresult ipc_open(CUdeviceptr *address, const CUipcMemHandle *handle, unsigned flags);
CUresult ipc_close(CUdeviceptr address);

#endif

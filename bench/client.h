/* A small client of the CUDA driver, for the benchmark's loads and for test programs. It opens
 * libcuda.so.1 at run time and looks each function up by name, so it builds without the toolkit
 * and any preloaded interposer sees it. Every failure ends the program with a message. */
#ifndef TRANCHE_BENCH_CLIENT_H
#define TRANCHE_BENCH_CLIENT_H

#include "driver/cuda_types.h"

#include <stdint.h>

#define CLIENT_GEOMETRY unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned

/* X(name, suffix of the exported symbol, parameter types) */
// clang-format off
#define CLIENT_FUNCTIONS(X) \
    X(cuInit, "", (unsigned)) \
    X(cuDriverGetVersion, "", (int *)) \
    X(cuGetErrorName, "", (CUresult, const char **)) \
    X(cuDeviceGet, "", (CUdevice *, int)) \
    X(cuDeviceGetName, "", (char *, int, CUdevice)) \
    X(cuDeviceGetUuid, "_v2", (CUuuid *, CUdevice)) \
    X(cuDeviceGetAttribute, "", (int *, int, CUdevice)) \
    X(cuDeviceTotalMem, "_v2", (size_t *, CUdevice)) \
    X(cuDevicePrimaryCtxRetain, "", (CUcontext *, CUdevice)) \
    X(cuDevicePrimaryCtxRelease, "_v2", (CUdevice)) \
    X(cuDevicePrimaryCtxReset, "_v2", (CUdevice)) \
    X(cuCtxCreate, "_v2", (CUcontext *, unsigned, CUdevice)) \
    X(cuCtxDestroy, "_v2", (CUcontext)) \
    X(cuCtxSetCurrent, "", (CUcontext)) \
    X(cuCtxGetCurrent, "", (CUcontext *)) \
    X(cuCtxPushCurrent, "_v2", (CUcontext)) \
    X(cuCtxPopCurrent, "_v2", (CUcontext *)) \
    X(cuCtxSynchronize, "", (void)) \
    X(cuCtxSetLimit, "", (unsigned, size_t)) \
    X(cuModuleLoadData, "", (CUmodule *, const void *)) \
    X(cuModuleGetFunction, "", (CUfunction *, CUmodule, const char *)) \
    X(cuModuleUnload, "", (CUmodule)) \
    X(cuLibraryLoadData, "", (CUlibrary *, const void *, void *, void *, unsigned, void *, void *, \
                              unsigned)) \
    X(cuLibraryUnload, "", (CUlibrary)) \
    X(cuLibraryGetKernel, "", (CUkernel *, CUlibrary, const char *)) \
    X(cuLibraryGetModule, "", (CUmodule *, CUlibrary)) \
    X(cuKernelGetFunction, "", (CUfunction *, CUkernel)) \
    X(cuFuncGetAttribute, "", (int *, int, CUfunction)) \
    X(cuFuncSetAttribute, "", (CUfunction, int, int)) \
    X(cuKernelGetAttribute, "", (int *, int, CUkernel, CUdevice)) \
    X(cuKernelSetAttribute, "", (int, int, CUkernel, CUdevice)) \
    X(cuModuleGetGlobal, "_v2", (CUdeviceptr *, size_t *, CUmodule, const char *)) \
    X(cuStreamCreate, "", (CUstream *, unsigned)) \
    X(cuStreamDestroy, "_v2", (CUstream)) \
    X(cuStreamSynchronize, "", (CUstream)) \
    X(cuStreamSynchronize_ptsz, "", (CUstream)) \
    X(cuStreamWaitEvent, "", (CUstream, CUevent, unsigned)) \
    X(cuStreamWaitValue32, "_v2", (CUstream, CUdeviceptr, cuuint32_t, unsigned)) \
    X(cuStreamBeginCapture, "_v2", (CUstream, CUstreamCaptureMode)) \
    X(cuStreamEndCapture, "", (CUstream, CUgraph *)) \
    X(cuEventCreate, "", (CUevent *, unsigned)) \
    X(cuEventDestroy, "_v2", (CUevent)) \
    X(cuEventRecord, "", (CUevent, CUstream)) \
    X(cuEventQuery, "", (CUevent)) \
    X(cuEventSynchronize, "", (CUevent)) \
    X(cuEventElapsedTime, "", (float *, CUevent, CUevent)) \
    X(cuGraphCreate, "", (CUgraph *, unsigned)) \
    X(cuGraphAddKernelNode, "", (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, \
                                 const void *)) \
    X(cuGraphAddMemAllocNode, "", (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, void *)) \
    X(cuGraphInstantiateWithFlags, "", (CUgraphExec *, CUgraph, unsigned long long)) \
    X(cuGraphGetNodes, "", (CUgraph, CUgraphNode *, size_t *)) \
    X(cuGraphLaunch, "", (CUgraphExec, CUstream)) \
    X(cuGraphExecDestroy, "", (CUgraphExec)) \
    X(cuGraphDestroy, "", (CUgraph)) \
    X(cuLaunchKernel, "", (CUfunction, CLIENT_GEOMETRY, CUstream, void **, void **)) \
    X(cuLaunchKernel_ptsz, "", (CUfunction, CLIENT_GEOMETRY, CUstream, void **, void **)) \
    X(cuLaunchKernelEx, "", (const CUlaunchConfig *, CUfunction, void **, void **)) \
    X(cuLaunchCooperativeKernel, "", (CUfunction, CLIENT_GEOMETRY, CUstream, void **)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", (int *, CUfunction, int, size_t)) \
    X(cuMemGetInfo, "_v2", (size_t *, size_t *)) \
    X(cuMemAlloc, "_v2", (CUdeviceptr *, size_t)) \
    X(cuMemAllocPitch, "_v2", (CUdeviceptr *, size_t *, size_t, size_t, unsigned)) \
    X(cuMemAllocManaged, "", (CUdeviceptr *, size_t, unsigned)) \
    X(cuMemAllocAsync, "", (CUdeviceptr *, size_t, CUstream)) \
    X(cuMemAllocFromPoolAsync, "", (CUdeviceptr *, size_t, CUmemoryPool, CUstream)) \
    X(cuMemFree, "_v2", (CUdeviceptr)) \
    X(cuMemFreeAsync, "", (CUdeviceptr, CUstream)) \
    X(cuDeviceGetDefaultMemPool, "", (CUmemoryPool *, CUdevice)) \
    X(cuMemPoolCreate, "", (CUmemoryPool *, const CUmemPoolProps *)) \
    X(cuMemCreate, "", (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, \
                        unsigned long long)) \
    X(cuMemRelease, "", (CUmemGenericAllocationHandle)) \
    X(cuMemAddressReserve, "", (CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)) \
    X(cuMemMap, "", (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, \
                     unsigned long long)) \
    X(cuMemSetAccess, "", (CUdeviceptr, size_t, const void *, size_t)) \
    X(cuArrayCreate, "_v2", (CUarray *, const void *)) \
    X(cuMipmappedArrayCreate, "", (CUmipmappedArray *, const void *, unsigned)) \
    X(cuMemHostAlloc, "", (void **, size_t, unsigned)) \
    X(cuMemHostGetDevicePointer, "_v2", (CUdeviceptr *, void *, unsigned)) \
    X(cuMemcpyAsync, "", (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(cuMemcpyHtoD, "_v2", (CUdeviceptr, const void *, size_t)) \
    X(cuMemcpyDtoH, "_v2", (void *, CUdeviceptr, size_t)) \
    X(cuMemcpyHtoDAsync, "_v2", (CUdeviceptr, const void *, size_t, CUstream)) \
    X(cuMemcpyDtoHAsync, "_v2", (void *, CUdeviceptr, size_t, CUstream)) \
    X(cuMemcpyDtoDAsync, "_v2", (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(cuMemsetD32, "_v2", (CUdeviceptr, unsigned, size_t)) \
    X(cuMemsetD8Async, "", (CUdeviceptr, unsigned char, size_t, CUstream))
// clang-format on

typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CLIENT_MEMBER(name, suffix, parameters) CUresult(*name) parameters;
    CLIENT_FUNCTIONS(CLIENT_MEMBER)
#undef CLIENT_MEMBER
} ClientDriver;

/* Filled by client_load_driver. A function that the driver lacks returns CUDA_ERROR_NOT_FOUND. */
extern ClientDriver cu;

enum {
    CLIENT_ATTRIBUTE_SM_COUNT = 16,
    CLIENT_HOST_ALLOC_MAPPED = 2,
    CLIENT_ATTACH_GLOBAL = 1,
    CLIENT_BLOCK_THREADS = 128
};

/* One context and the kernels loaded into it. */
typedef struct {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    unsigned sm_count;
    CUfunction empty;     /* () */
    CUfunction work;      /* (u32 iterations): fixed work, a few nanoseconds an iteration */
    CUfunction wait_flag; /* (u64 address, u32 value, u64 timeout_ns): until the u32 >= value */
    CUfunction set_flag;  /* (u64 address, u32 value) */
    CUfunction add_one;   /* (u64 address): a launch with a linear grid adds 1 to the u32 */
} Client;

extern const char client_ptx[];

/* Opens the driver and fills `cu`, without calling it. Returns the library's handle. */
void *client_load_driver(void);

/* Loads and initialises the driver, makes the device's primary context current and loads the
 * kernels. */
Client client_open(int ordinal);

/* Loads the kernels into the current context, which is on this device. */
Client client_adopt_current(CUdevice device);

/* Launches `work` in blocks of CLIENT_BLOCK_THREADS threads. */
CUresult client_launch_work(const Client *client, CUstream stream, unsigned blocks,
                            uint32_t iterations);

/* Launches any kernel on a single thread. */
CUresult client_launch_single(CUfunction function, CUstream stream, void **parameters);

_Noreturn void client_fail(const char *call, CUresult result);

static inline void client_check(const char *call, CUresult result)
{
    if (result != CUDA_SUCCESS)
        client_fail(call, result);
}

/* Exits with status 1, naming the call and its code, unless it succeeds. */
#define CHECK(call) client_check(#call, (call))

#endif

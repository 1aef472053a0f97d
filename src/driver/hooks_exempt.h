/* The kinds of driver function that limits must cover, and those of them that driver/hooks.h leaves
 * out on purpose. The checks hold both against NVIDIA's headers, `doctor` against the installed
 * driver, and the library against what a program asks for.
 *
 * KINDS(X) expands X(kind, words, types). A function is of a kind if its name has one of the words
 * and none of QUESTION_WORDS. Where its parameters are known, as in a header, it also is if one of
 * their types matches the regular expression.
 *
 * EXEMPTIONS(X) expands X(reason, names). A name stands for every ABI and stream variant, unless
 * one of those is hooked: then it stands for that symbol alone. */
#ifndef TRANCHE_DRIVER_HOOKS_EXEMPT_H
#define TRANCHE_DRIVER_HOOKS_EXEMPT_H

// clang-format off

#define KINDS(X) \
    X(allocates, \
      "Alloc Allocate Create Load Instantiate Upload Import Open Map Bind Reserve Retain", \
      "^(CUdeviceptr|CUarray|CUmipmappedArray|CUmemoryPool|CUmemGenericAllocationHandle|CUcontext|" \
      "CUgreenCtx|CUmodule|CUlibrary|CUfunction|CUkernel|CUgraphExec|CUexternalMemory|" \
      "CUgraphicsResource|void[*])(_v[0-9]+)?[*]$|^(CUmodule|CUlibrary)$|MEM_ALLOC") \
    X(launches, \
      "Launch Async _ptsz _ptds", \
      "^(CUstream[*]?|CUfunction|CUkernel|CUgraphExec)$|CUlaunchConfig|LAUNCH_PARAMS|KERNEL_NODE|" \
      "CUgraphNodeParams") \
    X(copies, \
      "Memcpy Memset Copy Fill Prefetch Compress Decompress", \
      "MEMCPY|MEMSET|^CUdeviceptr(_v[0-9]+)?$")

#define QUESTION_WORDS "Get"

#define EXEMPTIONS(X) \
    X("32-bit ABIs, which work only in a context of their age. Making one gives a warning", \
      "cuArray3DCreate cuArrayCreate cuMemAlloc cuMemAllocPitch cuMemFree cuMemGetInfo " \
      "cuModuleGetGlobal cuMemcpy2D cuMemcpy2DAsync cuMemcpy2DUnaligned cuMemcpy3D " \
      "cuMemcpy3DAsync cuMemcpyAtoA cuMemcpyAtoD cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyDtoA " \
      "cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyHtoA " \
      "cuMemcpyHtoAAsync cuMemcpyHtoD cuMemcpyHtoDAsync cuMemsetD8 cuMemsetD16 cuMemsetD32 " \
      "cuMemsetD2D8 cuMemsetD2D16 cuMemsetD2D32") \
    X("a 32-bit ABI that takes nothing, and cannot state a size over 4 GiB", \
      "cuDeviceTotalMem") \
    X("they take host memory only, which no quota bounds", \
      "cuMemAllocHost cuMemHostAlloc cuLinkCreate cuLinkAddData cuLinkAddFile cuLinkComplete " \
      "cuGraphCreate cuUserObjectCreate cuUserObjectRetain cuGraphRetainUserObject " \
      "cuDeviceRegisterAsyncNotification cuDeviceUnregisterAsyncNotification") \
    X("they take addresses with no memory behind them, or set who may use memory", \
      "cuMemAddressReserve cuMemAddressFree cuMemSetAccess cuPointerSetAttribute") \
    X("it places managed memory, which is charged in full wherever its pages are", \
      "cuMemAdvise") \
    X("they share memory that is charged to the process that made it", \
      "cuMemPoolExportPointer cuMemPoolImportPointer cuMemGetHandleForAddressRange " \
      "cuMulticastCreate cuMulticastBindAddr cuMulticastBindMem") \
    X("they share memory and frames of another API, such as Vulkan, OpenGL, EGL or VDPAU, and " \
      "limits cover CUDA only", \
      "cuImportExternalMemory cuExternalMemoryGetMappedBuffer " \
      "cuExternalMemoryGetMappedMipmappedArray cuGraphicsEGLRegisterImage " \
      "cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage cuGraphicsVDPAURegisterOutputSurface " \
      "cuGraphicsVDPAURegisterVideoSurface cuGraphicsResourceGetMappedMipmappedArray " \
      "cuGraphicsResourceGetMappedPointer cuGraphicsSubResourceGetMappedArray " \
      "cuGraphicsResourceSetMapFlags cuGLMapBufferObject cuGLMapBufferObjectAsync " \
      "cuGLUnmapBufferObjectAsync cuGLSetBufferObjectMapFlags cuEGLStreamConsumerAcquireFrame " \
      "cuEGLStreamConsumerReleaseFrame cuEGLStreamProducerPresentFrame " \
      "cuEGLStreamProducerReturnFrame") \
    X("they record into a command list of Direct3D 12, which Linux lacks", \
      "cuStreamBeginCaptureToCig cuStreamEndCaptureToCig") \
    X("they make small objects of the driver's, whose memory the audit charges", \
      "cuEventCreate cuEventCreateFromEGLSync cuIpcOpenEventHandle cuImportExternalSemaphore " \
      "cuTexObjectCreate cuSurfObjectCreate cuTexRefCreate") \
    X("they describe memory that is already there, for a kernel to use", \
      "cuTensorMapEncodeIm2col cuTensorMapEncodeIm2colWide cuTensorMapEncodeTiled " \
      "cuTensorMapReplaceAddress cuTexRefSetAddress cuTexRefSetAddress2D") \
    X("they edit a graph, whose memory is charged and whose time is billed when it is uploaded " \
      "or launched", \
      "cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphNodeSetEnabled " \
      "cuGraphExecBatchMemOpNodeSetParams cuGraphExecEventRecordNodeSetEvent " \
      "cuGraphExecEventWaitNodeSetEvent cuGraphExecExternalSemaphoresSignalNodeSetParams " \
      "cuGraphExecExternalSemaphoresWaitNodeSetParams cuGraphExecHostNodeSetParams") \
    X("they name or set up code whose module is charged already. At most they load one kernel's " \
      "instructions, which the audit charges", \
      "cuModuleEnumerateFunctions cuModuleGetFunctionCount cuModuleGetSurfRef cuModuleGetTexRef " \
      "cuFuncGetParamCount cuFuncGetParamInfo cuFuncSetSharedMemConfig cuParamSetSize " \
      "cuParamSetTexRef cuParamSetf cuParamSeti cuParamSetv") \
    X("they ask about a library, in no context", \
      "cuLibraryEnumerateKernels cuLibraryGetKernelCount cuKernelGetLibrary cuKernelGetName " \
      "cuKernelGetParamCount cuKernelGetParamInfo") \
    X("they give a device's pool, which takes memory only in an allocation", \
      "cuDeviceGetDefaultMemPool cuDeviceGetMemPool") \
    X("they only tell of something that is already there", \
      "cuArrayGetPlane cuMipmappedArrayGetLevel cuCtxFromGreenCtx cuCtxGetCurrent cuCtxPopCurrent " \
      "cuFuncGetModule cuFuncGetName cuFuncIsLoaded cuGraphExecGetFlags cuGraphKernelNodeGetParams " \
      "cuGraphMemAllocNodeGetParams cuGraphMemFreeNodeGetParams cuGraphMemcpyNodeGetParams " \
      "cuGraphMemsetNodeGetParams cuGraphNodeGetEnabled cuMemGetAccess cuMemGetAddressRange " \
      "cuMemHostGetDevicePointer cuMemRangeGetAttribute cuMemRangeGetAttributes " \
      "cuPointerGetAttribute cuPointerGetAttributes cuStreamGetDevice cuStreamGetId " \
      "cuStreamGetPriority cuSurfRefGetArray cuTexRefGetAddress cuTexRefGetArray " \
      "cuTexRefGetMipmappedArray cuGraphExecGetId cuGraphNodeGetParams")

// clang-format on

#endif

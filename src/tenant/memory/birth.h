/* The calls that make a context. */
#ifndef TRANCHE_TENANT_MEMORY_BIRTH_H
#define TRANCHE_TENANT_MEMORY_BIRTH_H

#include "driver/driver.h"

#define BIRTH_KNOWN_FLAGS 0xffU

CUresult birth_create_v1(cuCtxCreate_fn real, CUcontext *context, unsigned flags, CUdevice ordinal);
CUresult birth_create_v2(cuCtxCreate_v2_fn real, CUcontext *context, unsigned flags,
                         CUdevice ordinal);
CUresult birth_create_v3(cuCtxCreate_v3_fn real, CUcontext *context, CUexecAffinityParam *affinity,
                         int count, unsigned flags, CUdevice ordinal);
CUresult birth_create_v4(cuCtxCreate_v4_fn real, CUcontext *context, CUctxCreateParams *params,
                         unsigned flags, CUdevice ordinal);
CUresult birth_create_vdpau_v1(cuVDPAUCtxCreate_fn real, CUcontext *context, unsigned flags,
                               CUdevice ordinal, unsigned video, void *video_lookup);
CUresult birth_create_vdpau_v2(cuVDPAUCtxCreate_v2_fn real, CUcontext *context, unsigned flags,
                               CUdevice ordinal, unsigned video, void *video_lookup);
CUresult birth_retain_primary(cuDevicePrimaryCtxRetain_fn real, CUcontext *context,
                              CUdevice ordinal);
CUresult birth_create_green(cuGreenCtxCreate_fn real, CUgreenCtx *green,
                            CUdevResourceDesc resources, CUdevice ordinal, unsigned flags);

#endif

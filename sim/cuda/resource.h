/* A device's SMs as the resources that green contexts are made of. */
#ifndef TRANCHE_SIM_CUDA_RESOURCE_H
#define TRANCHE_SIM_CUDA_RESOURCE_H

#include "cuda/context.h"
#include "cuda/stream.h"

struct description {
    struct object object;
    CUdevice device;
    struct sm_set sms;
};

CUresult resource_of_device(CUdevice device, CUdevResource *resource, CUdevResourceType type);
CUresult resource_of_context(CUcontext handle, CUdevResource *resource, CUdevResourceType type);
CUresult resource_of_stream(const struct stream *stream, CUdevResource *resource,
                            CUdevResourceType type);
CUresult resource_split(CUdevResource *groups, unsigned *count, const CUdevResource *input,
                        CUdevResource *rest, unsigned flags, unsigned least_sms);
CUresult resource_describe(CUdevResourceDesc *handle, const CUdevResource *resources,
                           unsigned count);

#endif

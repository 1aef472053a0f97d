#include "cuda/resource.h"

#include "base/units.h"
#include "cuda/device.h"
#include "cuda/mps.h"
#include "machine/settings.h"

#include <string.h>

enum {
    IGNORE_COSCHEDULING = 1,
    KNOWN_SPLIT_FLAGS = 3,
    PAIR_SMS = 2,
    CLUSTER_SMS = 8,
    HOPPER = 9,
    HOPPER_CLUSTERS = 15 /* its processing clusters are uneven, so 132 SMs do not hold 16 */
};

/* Kept in the part of a resource that is the driver's. */
struct origin {
    struct sm_set sms;
    uint64_t split; /* the call that made it, or 0 */
    CUdevice device;
};

static struct origin origin_of(const CUdevResource *resource)
{
    struct origin origin;
    memcpy(&origin, resource->_internal_padding, sizeof origin);
    return origin;
}

static unsigned unit_sms(unsigned flags)
{
    return settings.model->major >= HOPPER && !(flags & IGNORE_COSCHEDULING) ? CLUSTER_SMS
                                                                             : PAIR_SMS;
}

static CUdevResource resource_from(struct origin origin)
{
    CUdevResource resource = {0};
    if (sm_set_is_empty(&origin.sms))
        return resource;
    resource.type = CU_DEV_RESOURCE_TYPE_SM;
    unsigned unit = origin.split ? 0 : unit_sms(0);
    resource.sm = (CUdevSmResource){(unsigned)sm_set_count(&origin.sms), unit, unit, 0};
    memcpy(resource._internal_padding, &origin, sizeof origin);
    return resource;
}

static CUresult answer(CUdevice device, struct sm_set sms, CUdevResource *resource,
                       CUdevResourceType type)
{
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    if (sm_set_is_empty(&sms))
        sms = sm_set_first(device_sms(device));
    return ANSWER(resource, resource_from((struct origin){.sms = sms, .device = device}));
}

CUresult resource_of_device(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    TRY(device_check(device));
    return answer(device, (struct sm_set){0}, resource, type);
}

CUresult resource_of_context(CUcontext handle, CUdevResource *resource, CUdevResourceType type)
{
    struct context *context = NULL;
    TRY(context_find_exact(handle, &context));
    return answer(context->device, context->sms, resource, type);
}

CUresult resource_of_stream(const struct stream *stream, CUdevResource *resource,
                            CUdevResourceType type)
{
    return answer(stream->home->device, stream->home->sms, resource, type);
}

CUresult resource_split(CUdevResource *groups, unsigned *count, const CUdevResource *input,
                        CUdevResource *rest, unsigned flags, unsigned least_sms)
{
    static uint64_t last_split;
    if (!count || !input || flags > KNOWN_SPLIT_FLAGS)
        return CUDA_ERROR_INVALID_VALUE;
    if (input->type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    struct origin left = origin_of(input);
    unsigned sms = (unsigned)sm_set_count(&left.sms);
    if (left.split || sms == 0 || least_sms > sms || mps_has_percentage())
        return CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;

    uint64_t group_sms = min_u64(align_up_u64(max_u64(least_sms, 1), unit_sms(flags)), sms);
    uint64_t most = sms / group_sms;
    if (settings.model->major == HOPPER && unit_sms(flags) == CLUSTER_SMS)
        most = min_u64(most, HOPPER_CLUSTERS);
    *count = (unsigned)(groups ? min_u64(*count, most) : most);
    left.split = ++last_split;
    for (unsigned i = 0; groups && i < *count; i++) {
        struct origin group = left;
        group.sms = sm_set_take(&left.sms, (int)group_sms);
        groups[i] = resource_from(group);
    }
    if (groups && rest)
        *rest = resource_from(left);
    return CUDA_SUCCESS;
}

CUresult resource_describe(CUdevResourceDesc *handle, const CUdevResource *resources,
                           unsigned count)
{
    if (!handle || !resources || count == 0)
        return CUDA_ERROR_INVALID_VALUE;
    struct origin first = origin_of(resources);
    struct sm_set sms = {0};
    for (unsigned i = 0; i < count; i++) {
        struct origin origin = origin_of(&resources[i]);
        if (resources[i].type != CU_DEV_RESOURCE_TYPE_SM)
            return CUDA_ERROR_INVALID_RESOURCE_TYPE;
        if (origin.device != first.device || origin.split != first.split ||
            sm_set_is_empty(&origin.sms) || sm_set_common(&sms, &origin.sms))
            return CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
        sm_set_add(&sms, &origin.sms);
    }
    /* The driver has no call that frees one. */
    struct description *made = object_new(HANDLE_DESCRIPTION, sizeof *made, NULL, NULL);
    made->device = first.device;
    made->sms = sms;
    *handle = made->object.handle;
    return CUDA_SUCCESS;
}

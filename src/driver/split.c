#include "driver/split.h"

#include "base/alloc.h"

static CUresult whole_card(CUdevice ordinal, CUdevResource *whole)
{
    bool able = driver.cuDeviceGetDevResource && driver.cuDevSmResourceSplitByCount &&
                driver.cuDevResourceGenerateDesc && driver.cuGreenCtxCreate &&
                driver.cuCtxFromGreenCtx;
    return able ? driver.cuDeviceGetDevResource(ordinal, whole, CU_DEV_RESOURCE_TYPE_SM)
                : CUDA_ERROR_NOT_SUPPORTED;
}

/* Room for one more than the most, so that too fine a split shows. */
static CUdevResource *new_groups(void)
{
    return alloc_zeroed(SPLIT_MOST_GROUPS + 1, sizeof(CUdevResource));
}

/* Returns how many groups there are. The driver rounds their size up. */
static unsigned divide(const CUdevResource *whole, unsigned least_sms, CUdevResource *groups,
                       CUresult *result)
{
    unsigned count = SPLIT_MOST_GROUPS + 1;
    *result = driver.cuDevSmResourceSplitByCount(groups, &count, whole, NULL, 0, least_sms);
    return *result == CUDA_SUCCESS ? count : 0;
}

struct split split_choose(CUdevice ordinal, CUresult *failure)
{
    int card_sms = 0;
    CUdevResource whole = {0};
    CUdevResource *groups = NULL;
    CUresult result =
        driver.cuDeviceGetAttribute(&card_sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal);
    if (result == CUDA_SUCCESS)
        result = whole_card(ordinal, &whole);
    if (result == CUDA_SUCCESS && !(groups = new_groups()))
        result = CUDA_ERROR_OUT_OF_MEMORY;

    struct split best = {.card_sms = (uint16_t)card_sms};
    for (unsigned least = 1; groups && least <= whole.sm.smCount / 2 && !driver_broke(result);
         least++) {
        unsigned count = divide(&whole, least, groups, &result);
        unsigned size = count ? groups[0].sm.smCount : 0;
        if (count >= 2 && count <= SPLIT_MOST_GROUPS &&
            count * size > (unsigned)best.groups * best.group_sms) {
            best.groups = (uint16_t)count;
            best.group_sms = (uint16_t)size;
        }
        least = size > least ? size : least;
    }
    free(groups);
    *failure = driver_broke(result) ? result : CUDA_SUCCESS;
    return *failure == CUDA_SUCCESS ? best : (struct split){.card_sms = best.card_sms};
}

CUresult split_describe(CUdevice ordinal, const struct partition *partition,
                        CUdevResourceDesc *description)
{
    CUdevResource whole = {0};
    CUresult result = whole_card(ordinal, &whole);
    if (result != CUDA_SUCCESS)
        return result;
    CUdevResource *groups = new_groups();
    if (!groups)
        return CUDA_ERROR_OUT_OF_MEMORY;

    unsigned count = divide(&whole, partition->split.group_sms, groups, &result);
    if (!driver_broke(result))
        result = CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
    if (count == partition->split.groups && groups[0].sm.smCount == partition->split.group_sms) {
        unsigned taken = 0;
        for (unsigned i = 0; i < count; i++) {
            if (partition->groups >> i & 1)
                groups[taken++] = groups[i];
        }
        result = driver.cuDevResourceGenerateDesc(description, groups, taken);
    }
    free(groups);
    return result;
}

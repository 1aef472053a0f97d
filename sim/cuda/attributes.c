#include "base/units.h"
#include "cuda/device.h"
#include "cuda/mps.h"
#include "machine/mig.h"

#define FIRST_DRIVER_TELLING_MPS 12030

enum {
    ATTRIBUTE_SM_COUNT = 16,
    ATTRIBUTE_PCI_BUS = 33,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76
};

/* What an H100 answered, by attribute number, but for its place in its machine. */
// clang-format off
static const int ATTRIBUTES[] = {
    /*   0 */ 0, 1024, 1024, 1024, 64, 2147483647, 65535, 65535,
    /*   8 */ 49152, 65536, 32, 2147483647, 65536, 1980000, 512, 1,
    /*  16 */ 132, 0, 0, 1, 0, 131072, 131072, 65536,
    /*  24 */ 16384, 16384, 16384, 32768, 32768, 2048, 512, 1,
    /*  32 */ 1, 0, 0, 0, 2619000, 5120, 52428800, 2048,
    /*  40 */ 3, 1, 32768, 2048, 1, 32768, 32768, 8192,
    /*  48 */ 8192, 32768, 0, 32, 32768, 32768, 2046, 32768,
    /*  56 */ 131072, 65536, 16384, 16384, 16384, 32768, 2048, 32768,
    /*  64 */ 32768, 2048, 32768, 32768, 2046, 268435456, 131072, 65000,
    /*  72 */ 2097120, 32768, 32768, 9, 0, 32768, 1, 1,
    /*  80 */ 1, 233472, 65536, 1, 0, 0, 0, 2,
    /*  88 */ 0, 1, 1, 1, 0, 0, 0, 1,
    /*  96 */ 1, 232448, 0, 1, 0, 0, 1, 1,
    /* 104 */ 0, 0, 32, 1, 32768000, 134217728, 1, 1024,
    /* 112 */ 1, 1, 1, 1, 1, 1, 100, 9,
    /* 120 */ 1, 1, 1, 1, 1, 1, 4, 1,
    /* 128 */ 1, 1, 0, -1, 0, 0, 0, 0,
    /* 136 */ 0, 0, 0, 0, 0, 1, 1, 0,
    /* 144 */ 1, 1, 0, 0,
};
// clang-format on

int device_sms(CUdevice device)
{
    return mps_limit_sms(card_sms(device_card(device)));
}

CUresult device_attribute(int *value, int attribute, CUdevice device)
{
    TRY(device_check(device));
    if (attribute < 1 || (size_t)attribute >= COUNT_OF(ATTRIBUTES))
        return CUDA_ERROR_INVALID_VALUE;
    switch (attribute) {
    case ATTRIBUTE_SM_COUNT:
        return ANSWER(value, device_sms(device));
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        if (settings.driver_version < FIRST_DRIVER_TELLING_MPS)
            return CUDA_ERROR_INVALID_VALUE;
        return ANSWER(value, mps_is_joined());
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
        return ANSWER(value, settings.model->major >= FIRST_MAJOR_WITH_CLUSTERS);
    case ATTRIBUTE_PCI_BUS:
        return ANSWER(value, card_physical(device_card(device)) + 1);
    case ATTRIBUTE_MAJOR:
        return ANSWER(value, settings.model->major);
    case ATTRIBUTE_MINOR:
        return ANSWER(value, settings.model->minor);
    default:
        return ANSWER(value, ATTRIBUTES[attribute]);
    }
}

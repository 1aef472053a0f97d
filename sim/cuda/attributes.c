#include "base/units.h"
#include "cuda/device.h"
#include "machine/settings.h"

enum {
    ATTRIBUTE_SM_COUNT = 16,
    ATTRIBUTE_PCI_BUS = 33,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76
};

/* An H100's answers, by attribute number. */
static const int ATTRIBUTES[148] = {[1] = 1024, 1024,     1024,     64,         2147483647,
                                    65535,      65535,    49152,    65536,      32,
                                    2147483647, 65536,    [19] = 1, [31] = 1,   [39] = 2048,
                                    [41] = 1,   [83] = 1, [95] = 1, [106] = 32, [115] = 1};

CUresult device_attribute(int *value, int attribute, CUdevice device)
{
    TRY(device_check(device));
    if (attribute < 1 || (size_t)attribute >= COUNT_OF(ATTRIBUTES))
        return CUDA_ERROR_INVALID_VALUE;
    switch (attribute) {
    case ATTRIBUTE_SM_COUNT:
        return ANSWER(value, settings.model->sms);
    case ATTRIBUTE_PCI_BUS:
        return ANSWER(value, device_card(device) + 1);
    case ATTRIBUTE_MAJOR:
        return ANSWER(value, settings.model->major);
    case ATTRIBUTE_MINOR:
        return ANSWER(value, settings.model->minor);
    default:
        return ANSWER(value, ATTRIBUTES[attribute]);
    }
}

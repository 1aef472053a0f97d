/* A UUID as NVML writes it. */
#ifndef TRANCHE_DRIVER_NVML_UUID_H
#define TRANCHE_DRIVER_NVML_UUID_H

#include "base/format.h"

#include <stdbool.h>

enum {
    NVML_UUID_BYTES = 16,
    NVML_UUID_TEXT_BYTES = 96
};

/* Gives the bytes that CUDA has for the same card ("GPU-...") or MIG instance ("MIG-..."). */
bool nvml_uuid_parse(const char *text, unsigned char bytes[NVML_UUID_BYTES], bool *is_instance);

/* The reverse. */
struct short_text nvml_uuid_format(const unsigned char bytes[NVML_UUID_BYTES], bool is_instance);

#endif

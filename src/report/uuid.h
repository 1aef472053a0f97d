/* A GPU's UUID as the ledger holds it, and as NVML and CUDA_VISIBLE_DEVICES write it. */
#ifndef TRANCHE_REPORT_UUID_H
#define TRANCHE_REPORT_UUID_H

#include "base/format.h"
#include "driver/nvml.h"
#include "ledger/ledger.h"

#define UUID_PREFIX "GPU-"

struct short_text uuid_format(const struct gpu_uuid *uuid);
bool uuid_parse(const char *text, struct gpu_uuid *uuid);

/* All zeros, which no GPU has, if NVML gave none that can be read. */
struct gpu_uuid uuid_of_card(const struct card *card);

#endif

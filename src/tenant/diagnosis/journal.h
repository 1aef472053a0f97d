/* Two limits that are compiled into a kernel show in no attribute, and only in the driver's log,
 * from CUDA 12.9 on. Its wording is no interface, so these fail when it is not what they expect. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_JOURNAL_H
#define TRANCHE_TENANT_DIAGNOSIS_JOURNAL_H

#include "policy/shape.h"

/* If the latest refusal was of this block: the one that the kernel requires (.reqntid). */
bool journal_required_block(const uint32_t block[SHAPE_AXES], uint32_t required[SHAPE_AXES]);

/* If it was of a cluster of so many blocks: the most that the kernel allows (.maxclusterrank). */
bool journal_largest_cluster(uint64_t blocks, uint32_t *largest);

#endif

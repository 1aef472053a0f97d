/* The calls that set and read the attributes of functions and kernels.
 *
 * A set waits in the driver for every copy from pageable memory that is under way, and a read does
 * not. So each set begins as a read, which also checks the handle and its context, and goes on to
 * the driver only if it must. */
#ifndef TRANCHE_TENANT_ATTRIBUTES_CALLS_H
#define TRANCHE_TENANT_ATTRIBUTES_CALLS_H

#include "driver/driver.h"

CUresult attributes_set_function(cuFuncSetAttribute_fn real, CUfunction function,
                                 CUfunction_attribute which, int value);
CUresult attributes_set_kernel(cuKernelSetAttribute_fn real, CUfunction_attribute which, int value,
                               CUkernel kernel, CUdevice ordinal);

/* They answer with the program's own values. */
CUresult attributes_get_function(cuFuncGetAttribute_fn real, int *value, CUfunction_attribute which,
                                 CUfunction function);
CUresult attributes_get_kernel(cuKernelGetAttribute_fn real, int *value, CUfunction_attribute which,
                               CUkernel kernel, CUdevice ordinal);

/* The driver checks these against the size. */
CUresult attributes_set_legacy_size(cuFuncSetSharedSize_fn real, CUfunction function,
                                    unsigned bytes);
CUresult attributes_set_node(cuGraphKernelNodeSetAttribute_fn real, CUgraphNode node,
                             CUlaunchAttributeID which, const CUlaunchAttributeValue *value);

/* After a preference for cache was set, which a read does not show and a set may override. */
void attributes_note_cache_config(void);

#endif

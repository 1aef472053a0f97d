/* Virtual memory management. What cuMemCreate takes stays charged until the last of its handles,
 * mappings and exported descriptors in this process has gone. Imported memory is not charged. */
#ifndef TRANCHE_TENANT_MEMORY_VIRTUAL_H
#define TRANCHE_TENANT_MEMORY_VIRTUAL_H

#include "driver/driver.h"

CUresult virtual_create(cuMemCreate_fn real, CUmemGenericAllocationHandle *handle, size_t bytes,
                        const CUmemAllocationProp *prop, unsigned long long flags);
CUresult virtual_release(cuMemRelease_fn real, CUmemGenericAllocationHandle handle);
CUresult virtual_map(cuMemMap_fn real, CUdeviceptr address, size_t bytes, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags);
CUresult virtual_unmap(cuMemUnmap_fn real, CUdeviceptr address, size_t bytes);

/* After the call has succeeded. */
void virtual_retained(CUmemGenericAllocationHandle handle);
void virtual_mapped_arrays(const CUarrayMapInfo *list, unsigned count);
void virtual_exported(CUmemGenericAllocationHandle handle, const void *out,
                      CUmemAllocationHandleType type);
void virtual_imported(CUmemGenericAllocationHandle handle, const void *shared,
                      CUmemAllocationHandleType type);

/* The caller holds session.lock for the rest. */

/* Refunds memory that only exported descriptors held, once those are closed. */
void virtual_refresh(void);

/* Mappings that a call is about to undo. */
struct virtual_ties {
    struct tie *first;
};

struct virtual_ties virtual_take_ties(const void *array);

/* Lets go of their memory, or puts them back. */
void virtual_finish_ties(struct virtual_ties *ties, bool undone);

#endif

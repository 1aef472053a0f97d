/* Counting the memory that keeps this process from being evicted: managed memory, and whatever it
 * shares with another process. A driver that is asked to move such memory may break the process,
 * so the command has to know first. */
#ifndef TRANCHE_TENANT_MEMORY_IMMOVABLE_H
#define TRANCHE_TENANT_MEMORY_IMMOVABLE_H

#include "driver/driver.h"
#include "ledger/occupants.h"

/* Needs no lock. A call counts itself while it is under way, since it may be locked out between
 * the driver's answer and our note of it. */
void immovable_count(enum immovable kind, int change);

CUresult immovable_export(cuIpcGetMemHandle_fn real, CUipcMemHandle *handle, CUdeviceptr address);
CUresult immovable_open(cuIpcOpenMemHandle_v2_fn real, CUdeviceptr *address, CUipcMemHandle handle,
                        unsigned flags);
CUresult immovable_export_pool(cuMemPoolExportToShareableHandle_fn real, void *out,
                               CUmemoryPool pool, CUmemAllocationHandleType type,
                               unsigned long long flags);
CUresult immovable_import_pool(cuMemPoolImportFromShareableHandle_fn real, CUmemoryPool *pool,
                               void *handle, CUmemAllocationHandleType type,
                               unsigned long long flags);

/* After the call has succeeded. */
void immovable_closed(CUdeviceptr address);

/* These need session.lock. */

/* An allocation, by its address, or a pool, by its handle, is gone. */
void immovable_forget(uint64_t key);

/* So is all that was in an arena, or was opened in a context. */
void immovable_forget_in(const void *owner);

#endif

/* The book of this process's allocations, and their charges at every level of the tenant. */
#ifndef TRANCHE_TENANT_BOOK_H
#define TRANCHE_TENANT_BOOK_H

#include "tenant/device.h"

struct block {
    struct device *device; /* NULL: the block is not charged */
    CUcontext context;     /* that it dies with, or NULL */
    uint64_t bytes;
    bool unplaced; /* it should be charged, but its device is unknown */
};

/* False when the quota has no room. */
bool book_reserve(const struct block *block);
void book_cancel(const struct block *block);
void book_commit(const struct block *block, CUdeviceptr address);

/* Takes a block out before the driver frees it, since another thread may get the address at once.
 * It stays charged until book_close says whether it was freed. */
struct block book_take(CUdeviceptr address);
void book_close(const struct block *block, CUdeviceptr address, bool freed);

void book_refund_context(CUcontext context, struct device *device);

/* What the quotas leave on the device; UINT64_MAX without one. */
uint64_t book_room_bytes(struct device *device);

#endif

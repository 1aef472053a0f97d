/* The pools that this process allocates from. Each is charged what the driver says it reserves. */
#ifndef TRANCHE_TENANT_MEMORY_POOLS_H
#define TRANCHE_TENANT_MEMORY_POOLS_H

#include "tenant/memory/arena.h"
#include "tenant/memory/stock.h"

enum {
    RECENT_FREES = 64
};

/* Under session.lock. */
struct pool {
    CUmemoryPool handle;
    struct stock stock; /* its device is NULL for a pool of host memory */
    struct arena arena;
    struct holes holes;
    CUdeviceptr base;        /* the lowest address that it has given; 0 before the first */
    int callers;             /* allocations under way */
    uint64_t frees;          /* queued so far */
    uint64_t finished_frees; /* how many of those are known to be over */
    struct span recent_frees[RECENT_FREES]; /* a ring */
    bool destroyed; /* it lives on in its allocations, and is charged their chunks */
    struct pool *next;
};

/* An allocation from a pool, until it is entered. */
struct pool_call {
    struct pool *pool;
    uint64_t bytes;
    struct draw draw;
};

/* Pools with a reserve, which a synchronise may lower. */
extern atomic_int pools_reserving;

void pools_created(CUmemoryPool handle, CUmemLocation location, unsigned type);
CUresult pools_destroy(cuMemPoolDestroy_fn real, CUmemoryPool handle);

/* After a device was given another pool. */
void pools_changed(void);

/* Makes sure that the pool is known. One that we did not see made is some device's default, or else
 * is taken to be on this device. False when its device cannot be accounted for. */
bool pools_meet(CUmemoryPool handle, struct device *device);

/* Has the driver give back what it can of every pool on the device. */
void pools_trim(struct device *device);

/* The rest need session.lock. */

struct pool *pool_find(CUmemoryPool handle);

/* Reserves this much for the call. For the rest of what it could take, it relies on what the pool
 * has. False when the quota has no room. */
bool pool_reserve(struct pool_call *call, uint64_t bytes);

/* Charges what the pool reserves now, and returns how much that has grown. */
uint64_t pool_refresh(struct pool *pool);
void pools_refresh(void);

/* A cache of the pool that each stream allocates from, by the stream's key. */
struct pool *pool_recall(uint64_t key);
void pool_remember(uint64_t key, struct pool *pool);

/* Empties it, and forgets the holes too, when a stream's key may come to mean another stream. */
void pools_forget_streams(void);

/* Reserved and not in use. */
uint64_t pools_spare_bytes(const struct device *device);

#endif

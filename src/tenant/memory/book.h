/* What this process holds on one device, and its charges at every level of the tenant. The caller
 * holds session.lock.
 *
 * Memory is *known* when the call that took it says how much. The rest is *measured*: contexts,
 * code and whatever else the driver keeps, found by comparing the driver's figure with the known
 * part (measure.h). */
#ifndef TRANCHE_TENANT_MEMORY_BOOK_H
#define TRANCHE_TENANT_MEMORY_BOOK_H

#include "tenant/device.h"
#include "tenant/session.h"

/* The driver backs allocations in aligned blocks of this size. */
#define BLOCK_BYTES (2 * MIB_BYTES)

struct book {
    uint64_t known_bytes; /* those that the driver's figure for this process includes */
    uint64_t measured_bytes;
    uint64_t reserved_bytes;
    uint64_t pool_in_use_bytes;

    /* Parts of known_bytes that may be gone already: in a call that frees them, or queued to be. */
    uint64_t freeing_bytes;
    uint64_t deferred_bytes;
    int endings; /* calls under way that may end a context, and free any part of the book */
    /* The part that only exported descriptors hold. The card has it, and NVML says not for us. */
    uint64_t exported_bytes;

    /* All that known_bytes has ever risen and fallen by. */
    uint64_t risen_bytes;
    uint64_t fallen_bytes;
    /* What calls could take from a stock (stock.h): all that have begun, and all that have ended. A
     * stock may shrink unseen, and such a call grow it back. */
    uint64_t begun_draw_bytes;
    uint64_t ended_draw_bytes;
    uint64_t settlements; /* how often measured_bytes has changed */
};

/* Known memory. */
struct charge {
    struct device *device;
    enum memory_kind kind;
    bool unseen; /* the driver's figure leaves it out, as it does managed memory */
    uint64_t bytes;
};

extern struct book books[MOST_DEVICES];

/* We ask the driver things under the lock, and a profiler may answer that with calls of its own.
 * Those go straight to the driver. */
extern STATIC_TLS bool book_is_ours;

static inline struct book *book_of(const struct device *device)
{
    return &books[device->ordinal];
}

static inline void book_lock(void)
{
    lock_take(&session.lock);
    book_is_ours = true;
}

static inline void book_unlock(void)
{
    book_is_ours = false;
    lock_release(&session.lock);
}

/* False when a quota has no room. Zero bytes always fit. */
bool book_reserve(struct device *device, uint64_t bytes);
void book_keep_reserved(struct device *device, uint64_t bytes); /* see account_keep */
void book_unreserve(struct device *device, uint64_t bytes);

/* Adding ignores the quota, and comes before the reservation is given up. */
void book_add(struct charge charge);
void book_remove(struct charge charge);

/* Around a call that frees it. */
void book_begin_freeing(struct charge charge);
void book_end_freeing(struct charge charge);

void book_set_measured(struct device *device, uint64_t bytes);
void book_set_pool_use(struct device *device, uint64_t in_use_bytes);

/* The level whose quota has least room. */
struct tightest {
    struct account *account; /* NULL without a quota */
    struct holdings holdings;
    int64_t room_bytes; /* beside what is used; negative over the quota, INT64_MAX without one */
};
struct tightest book_tightest(struct device *device);

#endif

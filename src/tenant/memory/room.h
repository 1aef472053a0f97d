/* Finding room under the quota, and saying why there is none. The caller holds no lock. */
#ifndef TRANCHE_TENANT_MEMORY_ROOM_H
#define TRANCHE_TENANT_MEMORY_ROOM_H

#include "tenant/memory/book.h"

struct request {
    struct device *device;
    uint64_t bytes;
    const char *purpose;  /* " for a kernel's stack", or NULL for an allocation */
    uint64_t asked_bytes; /* as the program put it, where that differs */
};

struct tightest room_look(struct device *device);

/* Reserves the bytes if they fit as things stand. */
bool room_try(struct device *device, uint64_t bytes);
void room_release(struct device *device, uint64_t bytes);

/* Brings the book up to date, and says whether the bytes could fit if this process gave back all
 * that it keeps and does not use. */
bool room_is_within_reach(struct device *device, uint64_t bytes);

/* Reserves the bytes. If it must, it first waits for queued frees and trims pools, as the driver
 * does on a full card. While the tenant is evicted, it waits for the resume. */
bool room_find(struct device *device, uint64_t bytes);

/* room_find, and room_refuse if that fails. */
bool room_reserve(struct request request);

struct breakdown {
    char text[256];
};

/* "tenant 'train' holds 3 GiB of its 4 GiB quota", or the same of a ceiling. `when` goes before the
 * verb. */
struct breakdown room_describe_holder(const struct account *account, uint64_t held_bytes,
                                      const char *when);

/* Whether to print a line of this kind now. Frameworks probe for what fits, so they come in bursts.
 */
bool room_may_explain(_Atomic int64_t *after_ns);

/* After memory was taken that could not be refused: says so if the tenant is now beyond its grace.
 */
void room_report_excess(struct device *device);

/* Counts and explains a refusal, and returns CUDA_ERROR_OUT_OF_MEMORY. */
CUresult room_refuse(struct request request);

struct refusal {
    struct request request;
    const struct account *account; /* whose quota it was */
    uint64_t held_bytes;
    bool is_explained; /* by a line of its own */
};

/* This thread's latest since room_forget_refusal, or NULL. It tells our CUDA_ERROR_OUT_OF_MEMORY
 * from the driver's. */
const struct refusal *room_last_refusal(void);
void room_forget_refusal(void);

#endif

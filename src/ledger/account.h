/* One process's dealings with one tenant's use of one GPU. */
#ifndef TRANCHE_LEDGER_ACCOUNT_H
#define TRANCHE_LEDGER_ACCOUNT_H

#include "ledger/presence.h"
#include "policy/timeline.h"

struct account {
    struct presence *presence;
    int gpu;  /* index in the record */
    int slot; /* ours */
    uint64_t card_bytes;
    /* Others' claims and moves that outlasted our patience, and still stand. */
    uint64_t stuck_bytes;
};

/* These use the presence, so the caller serialises them with all else that does. */

bool account_open(struct account *account, struct presence *presence, const struct gpu_uuid *uuid,
                  uint64_t card_bytes, struct error *error);

/* Sets bytes aside under the quota. Of requests that race for the same room, exactly one wins. */
bool account_reserve(struct account *account, uint64_t bytes);
/* Reserves, whatever the quota, room that we are about to refund or cancel. */
void account_keep(struct account *account, uint64_t bytes);
void account_cancel(struct account *account, uint64_t reserved_bytes);
/* Enters memory as used, whatever the quota. Until the next cancel or refund, a sibling that only
 * our reservations keep out waits a little for them, since they may be these very bytes. */
void account_use(struct account *account, enum memory_kind kind, uint64_t bytes);
void account_refund(struct account *account, enum memory_kind kind, uint64_t used_bytes);
void account_set_pool_use(struct account *account, uint64_t in_use_bytes);

/* What the tenant's live processes hold. */
struct holdings {
    uint64_t used_bytes;
    uint64_t reserved_bytes;
    uint64_t kind_bytes[MEMORY_KIND_COUNT];
    uint64_t pool_in_use_bytes;
    int processes;
};
struct holdings account_holdings(struct account *account);

/* These may be called from any thread at any time. */

/* The limits as they are now; 0 for none. */
uint64_t account_quota_bytes(const struct account *account);
uint32_t account_cap_ppm(const struct account *account);

void account_count_refusal(const struct account *account);

/* The least that a context has been seen to take on this GPU; 0 until one has. */
uint64_t account_context_bytes(const struct account *account);
void account_note_context(const struct account *account, uint64_t bytes);

/* Adds the work to the tenant's GPU time, and returns the part that overlapped nothing else. */
int64_t account_bill(const struct account *account, struct interval work, int64_t now_ns);

/* Charges the cap, or refunds it. Returns when everything charged before this is paid for. */
int64_t account_charge(const struct account *account, int64_t gpu_ns, int64_t now_ns);

/* Drops the savings beyond this much. */
void account_trim_savings(const struct account *account, int64_t gpu_ns, int64_t now_ns);

/* Whether the savings would cover this much. */
bool account_can_afford(const struct account *account, int64_t gpu_ns, int64_t now_ns);

/* Counts a wait. Waits that overlap count once. */
void account_throttled(const struct account *account, int64_t from_ns, int64_t to_ns);

/* When any of the tenant's processes last found its work overdue, on any GPU. */
void account_set_overdue(const struct account *account, int64_t now_ns);
int64_t account_overdue_ns(const struct account *account);

#endif

/* One process's dealings with one tenant's use of one GPU. */
#ifndef TRANCHE_LEDGER_ACCOUNT_H
#define TRANCHE_LEDGER_ACCOUNT_H

#include "ledger/presence.h"
#include "policy/timeline.h"

struct account {
    struct presence *presence;
    int gpu;              /* index in the record */
    int slot;             /* ours */
    uint64_t quota_bytes; /* 0 for none */
    uint32_t cap_ppm;     /* 0 for none */
};

/* These use the presence, so the caller serialises them with all else that does. */

bool account_open(struct account *account, struct presence *presence, const struct gpu_uuid *uuid,
                  uint64_t card_bytes, struct error *error);

/* Sets bytes aside under the quota. Of requests that race for the same room, exactly one wins. */
bool account_reserve(struct account *account, uint64_t bytes);
void account_cancel(struct account *account, uint64_t reserved_bytes);
/* Turns a reservation into use. */
void account_commit(struct account *account, uint64_t bytes);
void account_refund(struct account *account, uint64_t used_bytes);
/* What the tenant's live processes use or have reserved. */
uint64_t account_held_bytes(struct account *account);

/* These may be called from any thread at any time. */

/* Adds the work to the tenant's GPU time, and returns the part that overlapped nothing else. */
int64_t account_bill(const struct account *account, struct interval work, int64_t now_ns);

/* Charges the cap, or refunds it. Returns when everything charged before this is paid for. */
int64_t account_charge(const struct account *account, int64_t gpu_ns, int64_t now_ns);

/* Whether the savings would cover this much. */
bool account_can_afford(const struct account *account, int64_t gpu_ns, int64_t now_ns);

/* Counts a wait. Waits that overlap count once. */
void account_throttled(const struct account *account, int64_t from_ns, int64_t to_ns);

/* When any of the tenant's processes last found its work overdue, on any GPU. */
void account_set_overdue(const struct account *account, int64_t now_ns);
int64_t account_overdue_ns(const struct account *account);

#endif

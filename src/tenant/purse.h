/* One process's money for one GPU, between its threads and the tenant's shared budget.
 *
 * While the tenant has savings, the process pays as it goes. Once they run out it buys a turn: it
 * charges the turn in advance, and waits until all that was charged before is paid for. Processes
 * of one tenant so get turns that do not overlap, in the order they asked, and one that dies holds
 * nobody up for longer than its turn. */
#ifndef TRANCHE_TENANT_PURSE_H
#define TRANCHE_TENANT_PURSE_H

#include "ledger/account.h"

#include <pthread.h>
#include <stdatomic.h>

struct purse {
    const struct account *accounts;
    int levels;
    _Atomic int64_t credit_ns;
    atomic_bool in_turns; /* `credit_ns` is what remains of a turn; changed under `lock` */
    pthread_mutex_t lock;
    int64_t turn_begins_ns;
};

void purse_init(struct purse *purse, const struct account *accounts, int levels);

/* Spends GPU time, or gets it back when negative. */
static inline void purse_spend(struct purse *purse, int64_t gpu_ns)
{
    atomic_fetch_sub_explicit(&purse->credit_ns, gpu_ns, memory_order_relaxed);
}

/* The moment from which work of this size may be launched. Ask again when it comes. */
int64_t purse_ask(struct purse *purse, int64_t need_ns, int64_t now_ns);

/* Passes spending on to the shared budget. An `idle` process also hands back its unused turn. */
void purse_square(struct purse *purse, bool idle, int64_t now_ns);

#endif

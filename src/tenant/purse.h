/* One process's money for one GPU, between its threads and the tenant's shared budget.
 *
 * While the tenant has savings, the process pays as it goes. Once they run out it buys a turn: it
 * charges the turn in advance, and waits until all that was charged before is paid for. Processes
 * of one tenant so get turns that do not overlap, in the order they asked, and one that dies holds
 * nobody up for longer than its turn. */
#ifndef TRANCHE_TENANT_PURSE_H
#define TRANCHE_TENANT_PURSE_H

#include "ledger/account.h"
#include "policy/grant.h"

#include <pthread.h>
#include <stdatomic.h>

struct purse {
    const struct account *accounts;
    int levels;
    _Atomic int64_t credit_ns;
    atomic_bool held; /* the savings had run out when it last asked */
    pthread_mutex_t lock;
    bool in_turn; /* `credit_ns` is what remains of a turn */
    int64_t turn_ns;
    int64_t turn_begins_ns;
    struct cover cover;
    uint32_t caps_ppm[LEDGER_MOST_LEVELS]; /* when it last asked */
};

void purse_init(struct purse *purse, const struct account *accounts, int levels);

/* Spends GPU time, or gets it back when negative. */
static inline void purse_spend(struct purse *purse, int64_t gpu_ns)
{
    atomic_fetch_sub_explicit(&purse->credit_ns, gpu_ns, memory_order_relaxed);
}

/* Returns 0 when the grant is given, and else the moment at which to ask again. `last_cover` is
 * the calling thread's own (policy/grant.h). */
int64_t purse_ask(struct purse *purse, struct grant grant, unsigned *last_cover, int64_t now_ns);

/* Whether the tenant's debt is below this much GPU time, at every level. */
bool purse_owes_less(const struct purse *purse, int64_t gpu_ns, int64_t now_ns);

/* Has the turn that was bought begin now. It stays charged, so the next is that much later. */
void purse_begin_turn(struct purse *purse, int64_t now_ns);

/* Passes spending on to the shared budget. An `idle` process also hands back its unused turn. */
void purse_square(struct purse *purse, bool idle, int64_t now_ns);

#endif

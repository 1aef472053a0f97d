#include "tenant/purse.h"

#include "policy/budget.h"

void purse_init(struct purse *purse, const struct account *accounts, int levels)
{
    purse->accounts = accounts;
    purse->levels = levels;
    pthread_mutex_init(&purse->lock, NULL);
}

/* Returns when all earlier charges are paid for at every level. */
static int64_t charge(const struct purse *purse, int64_t gpu_ns, int64_t now_ns)
{
    int64_t paid_ns = INT64_MIN;
    for (int level = 0; level < purse->levels; level++)
        paid_ns = max_i64(paid_ns, account_charge(&purse->accounts[level], gpu_ns, now_ns));
    return paid_ns;
}

static void empty(struct purse *purse, int64_t now_ns)
{
    int64_t credit_ns = atomic_exchange(&purse->credit_ns, 0);
    if (credit_ns != 0)
        charge(purse, -credit_ns, now_ns);
    atomic_store(&purse->in_turns, false);
}

static bool savings_cover(const struct purse *purse, int64_t need_ns, int64_t now_ns)
{
    for (int level = 0; level < purse->levels; level++) {
        if (!account_can_afford(&purse->accounts[level], need_ns, now_ns))
            return false;
    }
    return true;
}

/* A turn bought for a need is good for that need even if it has since shrunk a little. */
static bool turn_covers(const struct purse *purse, int64_t need_ns)
{
    return atomic_load(&purse->in_turns) &&
           atomic_load(&purse->credit_ns) > need_ns - (need_ns / 8);
}

int64_t purse_ask(struct purse *purse, int64_t need_ns, int64_t now_ns)
{
    pthread_mutex_lock(&purse->lock);
    if (now_ns >= purse->turn_begins_ns && !turn_covers(purse, need_ns)) {
        empty(purse, now_ns);
        if (!savings_cover(purse, need_ns, now_ns)) {
            int64_t turn_ns = budget_turn_ns(need_ns);
            purse->turn_begins_ns = charge(purse, turn_ns, now_ns);
            purse_spend(purse, -turn_ns);
            atomic_store(&purse->in_turns, true);
        }
    }
    int64_t begins_ns = purse->turn_begins_ns;
    pthread_mutex_unlock(&purse->lock);
    return begins_ns;
}

void purse_square(struct purse *purse, bool idle, int64_t now_ns)
{
    pthread_mutex_lock(&purse->lock);
    if (idle || !atomic_load(&purse->in_turns) || atomic_load(&purse->credit_ns) < 0)
        empty(purse, now_ns);
    pthread_mutex_unlock(&purse->lock);
}

#include "tenant/purse.h"

#include "base/units.h"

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
    purse->in_turn = false;
}

static bool savings_cover(const struct purse *purse, int64_t need_ns, int64_t now_ns)
{
    for (int level = 0; level < purse->levels; level++) {
        if (!account_can_afford(&purse->accounts[level], need_ns, now_ns))
            return false;
    }
    return true;
}

static bool turn_covers(const struct purse *purse, int64_t gpu_ns)
{
    return purse->in_turn && atomic_load(&purse->credit_ns) > gpu_ns / 2;
}

static bool pay_for(struct purse *purse, struct grant grant, int64_t now_ns)
{
    if (now_ns < purse->turn_begins_ns)
        return false;
    if (turn_covers(purse, grant.gpu_ns))
        return true;
    empty(purse, now_ns);
    atomic_store(&purse->held, !savings_cover(purse, grant.gpu_ns, now_ns));
    if (!atomic_load(&purse->held))
        return true;
    purse->turn_begins_ns = charge(purse, grant_turn_ns(grant), now_ns);
    purse_spend(purse, -grant_turn_ns(grant));
    purse->in_turn = true;
    return now_ns >= purse->turn_begins_ns;
}

int64_t purse_ask(struct purse *purse, struct grant grant, unsigned *last_cover, int64_t now_ns)
{
    pthread_mutex_lock(&purse->lock);
    bool given = cover_join(&purse->cover, grant, now_ns, last_cover);
    if (!given && pay_for(purse, grant, now_ns)) {
        given = true;
        cover_start(&purse->cover, grant, now_ns);
        *last_cover = purse->cover.number;
    }
    int64_t again_ns = given ? 0 : purse->turn_begins_ns;
    pthread_mutex_unlock(&purse->lock);
    return again_ns;
}

void purse_square(struct purse *purse, bool idle, int64_t now_ns)
{
    pthread_mutex_lock(&purse->lock);
    if (idle)
        atomic_store(&purse->held, false);
    if (idle || !purse->in_turn || atomic_load(&purse->credit_ns) < 0)
        empty(purse, now_ns);
    pthread_mutex_unlock(&purse->lock);
}

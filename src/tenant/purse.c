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

static bool is_capped(const struct purse *purse)
{
    bool capped = false;
    for (int level = 0; level < purse->levels; level++)
        capped |= account_cap_ppm(&purse->accounts[level]) != 0;
    return capped;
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

/* A turn is placed behind predictions, and sized by one. When they prove much too high, the refund
 * lands in the purse, and must not be slept for or spent in one burst. */
static bool turn_is_stale(const struct purse *purse, struct grant grant, int64_t now_ns)
{
    int64_t most_ns = now_ns < purse->turn_begins_ns
                          ? purse->turn_ns + BUDGET_TURN_NS
                          : max_i64(2 * grant_turn_ns(grant), BUDGET_SAVINGS_NS);
    return purse->in_turn && atomic_load(&purse->credit_ns) > most_ns;
}

/* A turn that was bought under another cap begins at the wrong time. */
static bool caps_have_changed(struct purse *purse)
{
    bool changed = false;
    for (int level = 0; level < purse->levels; level++) {
        uint32_t cap_ppm = account_cap_ppm(&purse->accounts[level]);
        changed |= cap_ppm != purse->caps_ppm[level];
        purse->caps_ppm[level] = cap_ppm;
    }
    return changed;
}

static bool pay_for(struct purse *purse, struct grant grant, int64_t now_ns)
{
    if (!caps_have_changed(purse) && !turn_is_stale(purse, grant, now_ns)) {
        if (now_ns < purse->turn_begins_ns)
            return false;
        if (purse->in_turn && atomic_load(&purse->credit_ns) > grant.gpu_ns / 2)
            return true;
    }
    empty(purse, now_ns);
    purse->turn_begins_ns = 0;
    atomic_store(&purse->held, !savings_cover(purse, grant.gpu_ns, now_ns));
    if (!atomic_load(&purse->held))
        return true;
    purse->turn_ns = grant_turn_ns(grant);
    purse->turn_begins_ns = charge(purse, purse->turn_ns, now_ns);
    purse_spend(purse, -purse->turn_ns);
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

bool purse_owes_less(const struct purse *purse, int64_t gpu_ns, int64_t now_ns)
{
    return savings_cover(purse, -gpu_ns, now_ns);
}

void purse_begin_turn(struct purse *purse, int64_t now_ns)
{
    pthread_mutex_lock(&purse->lock);
    purse->turn_begins_ns = min_i64(purse->turn_begins_ns, now_ns);
    pthread_mutex_unlock(&purse->lock);
}

void purse_square(struct purse *purse, bool idle, int64_t now_ns)
{
    pthread_mutex_lock(&purse->lock);
    if (idle || !is_capped(purse))
        atomic_store(&purse->held, false);
    if (idle || !purse->in_turn || atomic_load(&purse->credit_ns) < 0)
        empty(purse, now_ns);
    pthread_mutex_unlock(&purse->lock);
}

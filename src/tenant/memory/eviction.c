#include "tenant/memory/eviction.h"

/* A command can be killed between changing the state and waking us. */
#define LOOK_AGAIN_NS (500 * MILLISECOND_NS)

bool eviction_wait(void)
{
    bool waited = false;
    for (int level = 0; level < session.levels;) {
        const struct ledger *ledger = &session.presences[level].ledger;
        uint32_t seen = control_changes(ledger);
        if (control_run_state(ledger) < RUN_EVICTING) {
            level++;
            continue;
        }
        control_await_change(ledger, seen, LOOK_AGAIN_NS);
        waited = true;
        level = 0;
    }
    return waited;
}

bool eviction_overtook(void)
{
    /* A locked instruction stands for a fence, which the thread sanitizer does not take. */
    static STATIC_TLS atomic_uint fence;
    atomic_fetch_add(&fence, 1);
    return eviction_is_on();
}

uint32_t eviction_clock(void)
{
    uint32_t sum = 0;
    for (int level = 0; level < session.levels; level++)
        sum += control_changes(&session.presences[level].ledger);
    return sum;
}

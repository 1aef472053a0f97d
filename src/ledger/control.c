#include "ledger/control.h"

#include "base/clock.h"
#include "base/futex.h"
#include "ledger/record.h"
#include "policy/budget.h"

struct limits control_limits(const struct ledger *ledger)
{
    return record_limits(&ledger->record->header);
}

/* All of the time is no cap, and must not make a tenant wait for a rounding error. */
uint32_t control_cap_ppm(const struct ledger *ledger)
{
    const struct record_header *header = &ledger->record->header;
    uint32_t cap_ppm = record_share(header, CHANGED_COMPUTE, header->compute_ppm);
    return cap_ppm == WHOLE_PPM ? 0 : cap_ppm;
}

enum run_state control_run_state(const struct ledger *ledger)
{
    return record_run_state(&ledger->record->header);
}

uint32_t control_changes(const struct ledger *ledger)
{
    return atomic_load(&ledger->record->header.changes);
}

void control_await_change(const struct ledger *ledger, uint32_t seen, int64_t timeout_ns)
{
    futex_wait_shared(&ledger->record->header.changes, seen, timeout_ns);
}

static void announce(struct record_header *header)
{
    atomic_fetch_add(&header->changes, 1);
    futex_wake_shared(&header->changes);
}

static void convert_budgets(struct record *record, uint32_t old_cap_ppm, uint32_t cap_ppm)
{
    int64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < LEDGER_MOST_GPUS; i++) {
        _Atomic int64_t *paid_until = &record->gpus[i].paid_until_ns;
        uint32_t card_ppm = record_card_limits(&record->gpus[i]).compute_ppm;
        uint32_t from_ppm = (uint32_t)tighter_limit(old_cap_ppm, card_ppm);
        uint32_t to_ppm = (uint32_t)tighter_limit(cap_ppm, card_ppm);
        int64_t before_ns = atomic_load(paid_until);
        while (!atomic_compare_exchange_weak(paid_until, &before_ns,
                                             budget_convert(before_ns, now_ns, from_ppm, to_ppm))) {
        }
    }
}

void control_set_limits(struct ledger *ledger, const struct limits *limits, uint32_t inherited)
{
    struct record_header *header = &ledger->record->header;
    uint32_t old_cap_ppm = control_cap_ppm(ledger);
    uint64_t memory = limits->memory_ppm ? CHANGED_IS_PPM | limits->memory_ppm
                                         : min_u64(limits->memory_bytes, CHANGED_IS_PPM - 1);
    atomic_store(&header->inherited, inherited);
    atomic_store(&header->changed[CHANGED_MEMORY], CHANGED_IS_SET | memory);
    atomic_store(&header->changed[CHANGED_COMPUTE], CHANGED_IS_SET | limits->compute_ppm);
    atomic_store(&header->changed[CHANGED_GUARANTEE], CHANGED_IS_SET | limits->guarantee_ppm);
    atomic_store(&header->changed[CHANGED_PRIORITY], CHANGED_IS_SET | limits->priority);
    if (control_cap_ppm(ledger) != old_cap_ppm)
        convert_budgets(ledger->record, old_cap_ppm, control_cap_ppm(ledger));
    announce(header);
}

void control_set_run_state(struct ledger *ledger, enum run_state state)
{
    atomic_store(&ledger->record->header.run_state, state);
    announce(&ledger->record->header);
}

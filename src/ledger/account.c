#include "ledger/account.h"

#include "base/clock.h"
#include "ledger/control.h"
#include "ledger/record.h"
#include "policy/budget.h"

/* A claim lasts for nanoseconds, and a move between reserved and used for a driver call at most,
 * unless the process is descheduled or stopped. */
#define CLAIM_RETRY_NS (50 * MICROSECOND_NS)
#define CLAIM_PATIENCE_NS (200 * MILLISECOND_NS)

enum {
    MOST_READINGS = 1000 /* of a slot that keeps changing */
};

static struct record *record_of(const struct account *account)
{
    return account->presence->ledger.record;
}

static struct record_gpu *gpu_of(const struct account *account)
{
    return &record_of(account)->gpus[account->gpu];
}

static struct record_slot *slot_of(const struct account *account)
{
    return &record_of(account)->slots[account->slot];
}

bool account_open(struct account *account, struct presence *presence, const struct gpu_uuid *uuid,
                  uint64_t card_bytes, struct error *error)
{
    struct tenant_spec spec = ledger_spec(&presence->ledger);
    *account = (struct account){.presence = presence,
                                .gpu = ledger_add_gpu(&presence->ledger, uuid, card_bytes, true),
                                .card_bytes = card_bytes};
    if (account->gpu < 0)
        return fail(error, "tenant '%s' already uses %d GPUs, which is the most", spec.name,
                    LEDGER_MOST_GPUS);
    account->slot = presence_add_slot(presence, account->gpu, error);
    return account->slot >= 0;
}

uint64_t account_quota_bytes(const struct account *account)
{
    struct limits limits = control_limits(&account->presence->ledger);
    return tighter_limit(limits_quota_bytes(&limits, account->card_bytes),
                         record_card_limits(gpu_of(account)).memory_bytes);
}

uint32_t account_cap_ppm(const struct account *account)
{
    return (uint32_t)tighter_limit(control_cap_ppm(&account->presence->ledger),
                                   record_card_limits(gpu_of(account)).compute_ppm);
}

struct totals {
    uint64_t used_bytes;
    uint64_t reserved_bytes;
    uint64_t moving_bytes;   /* others' reservations that may be in `used_bytes` too */
    uint64_t claimed_bytes;  /* by others */
    bool claimed_by_earlier; /* a slot before ours has a claim */
};

static bool shares_gpu(const struct account *account, const struct record_slot *slot)
{
    return atomic_load(&slot->generation) % 2 == 1 && atomic_load(&slot->gpu) == account->gpu + 1;
}

/* Bytes move between reserved and used in both directions, so the reservation is read twice. */
static void add_slot(struct totals *totals, const struct record_slot *slot, bool ours)
{
    for (int tries = 1;; tries++) {
        uint32_t moves = atomic_load(&slot->moves);
        uint64_t reserved_bytes = atomic_load(&slot->reserved_bytes);
        uint64_t used_bytes = slot_used_bytes(slot);
        reserved_bytes = max_u64(reserved_bytes, atomic_load(&slot->reserved_bytes));
        bool steady = atomic_load(&slot->moves) == moves;
        if (!steady && tries < MOST_READINGS)
            continue;
        totals->used_bytes += used_bytes;
        if (ours || (steady && moves % 2 == 0))
            totals->reserved_bytes += reserved_bytes;
        else
            totals->moving_bytes += reserved_bytes;
        return;
    }
}

static struct totals add_up(const struct account *account)
{
    const struct record *record = record_of(account);
    struct totals totals = {0};
    int used = (int)record_slots_used(record);
    for (int index = 0; index < used; index++) {
        const struct record_slot *slot = &record->slots[index];
        if (!shares_gpu(account, slot))
            continue;
        uint64_t claimed_bytes = index == account->slot ? 0 : atomic_load(&slot->claimed_bytes);
        totals.claimed_bytes += claimed_bytes;
        totals.claimed_by_earlier |= claimed_bytes > 0 && index < account->slot;
        add_slot(&totals, slot, index == account->slot);
    }
    return totals;
}

/* Everyone publishes a claim and then reads the others', so of two racers at least one sees the
 * other. If only claims are in the way, the earliest slot keeps its claim and the rest step back.
 * The claim or the move of a stopped process is waited for only once. */
static bool claim(struct account *account, uint64_t bytes, uint64_t quota_bytes)
{
    struct record_slot *slot = slot_of(account);
    uint64_t room_bytes = quota_bytes - bytes;
    int64_t give_up_ns = 0;
    for (int attempt = 0;; attempt++) {
        atomic_store(&slot->claimed_bytes, bytes);
        struct totals totals = add_up(account);
        uint64_t held_bytes = totals.used_bytes + totals.reserved_bytes;
        uint64_t passing_bytes = totals.claimed_bytes + totals.moving_bytes;
        if (passing_bytes < account->stuck_bytes)
            account->stuck_bytes = 0;
        if (held_bytes + passing_bytes <= room_bytes)
            return true;

        /* An older release does not say when its bytes may be counted twice. */
        bool certain = totals.used_bytes > room_bytes ||
                       (held_bytes + account->stuck_bytes > room_bytes && attempt > 2);
        if (attempt == 0) {
            give_up_ns = clock_now_ns() + CLAIM_PATIENCE_NS;
        } else if (certain) {
            return false;
        } else if (clock_now_ns() > give_up_ns) {
            account->stuck_bytes = passing_bytes;
            return false;
        }
        if (totals.claimed_by_earlier || held_bytes + totals.moving_bytes > room_bytes)
            atomic_store(&slot->claimed_bytes, 0);
        presence_reap(account->presence, account->gpu);
        if (attempt > 0)
            clock_sleep_ns(CLAIM_RETRY_NS);
    }
}

/* Only we write our slot, so no locked instruction is needed. */
static void adjust(_Atomic uint64_t *field, uint64_t plus, uint64_t minus)
{
    uint64_t value = atomic_load_explicit(field, memory_order_relaxed);
    atomic_store_explicit(field, value + plus - minus, memory_order_release);
}

static void set_moving(struct record_slot *slot, bool moving)
{
    uint32_t moves = atomic_load_explicit(&slot->moves, memory_order_relaxed);
    if ((moves % 2 == 1) != moving)
        atomic_store_explicit(&slot->moves, moves + 1, memory_order_release);
}

/* Reservations are kept with no quota too, since one may be set before they are cancelled. */
bool account_reserve(struct account *account, uint64_t bytes)
{
    struct record_slot *slot = slot_of(account);
    uint64_t quota_bytes = account_quota_bytes(account);
    bool granted = !quota_bytes || (bytes <= quota_bytes && claim(account, bytes, quota_bytes));
    if (granted)
        adjust(&slot->reserved_bytes, bytes, 0);
    atomic_store_explicit(&slot->claimed_bytes, 0, memory_order_release);
    return granted;
}

void account_keep(struct account *account, uint64_t bytes)
{
    if (bytes)
        set_moving(slot_of(account), true);
    adjust(&slot_of(account)->reserved_bytes, bytes, 0);
}

void account_cancel(struct account *account, uint64_t reserved_bytes)
{
    adjust(&slot_of(account)->reserved_bytes, 0, reserved_bytes);
    set_moving(slot_of(account), false);
}

struct level {
    uint64_t total_bytes;
    uint64_t kind_bytes;
};

static struct level level_of(const struct account *account, enum memory_kind kind)
{
    const struct record *record = record_of(account);
    struct level level = {0};
    uint32_t used = record_slots_used(record);
    for (uint32_t index = 0; index < used; index++) {
        const struct record_slot *slot = &record->slots[index];
        if (!shares_gpu(account, slot))
            continue;
        level.total_bytes += slot_used_bytes(slot);
        level.kind_bytes += atomic_load(&slot->used_bytes[kind]);
    }
    return level;
}

static void raise_peak(_Atomic uint64_t *peak, uint64_t bytes)
{
    uint64_t peak_bytes = atomic_load(peak);
    while (bytes > peak_bytes && !atomic_compare_exchange_weak(peak, &peak_bytes, bytes)) {
    }
}

void account_use(struct account *account, enum memory_kind kind, uint64_t bytes)
{
    struct record_slot *slot = slot_of(account);
    if (atomic_load_explicit(&slot->reserved_bytes, memory_order_relaxed))
        set_moving(slot, true);
    /* A locked instruction, so that of two who grow at once at least one sees the other. */
    atomic_fetch_add(&slot->used_bytes[kind], bytes);

    struct record_gpu *gpu = gpu_of(account);
    struct level level = level_of(account, kind);
    if (level.total_bytes <= atomic_load(&gpu->peak_bytes) &&
        level.kind_bytes <= atomic_load(&gpu->kind_peak_bytes[kind]))
        return;
    /* What the dead still seem to hold makes no peak. */
    presence_reap(account->presence, account->gpu);
    level = level_of(account, kind);
    raise_peak(&gpu->peak_bytes, level.total_bytes);
    raise_peak(&gpu->kind_peak_bytes[kind], level.kind_bytes);
}

void account_refund(struct account *account, enum memory_kind kind, uint64_t used_bytes)
{
    adjust(&slot_of(account)->used_bytes[kind], 0, used_bytes);
    set_moving(slot_of(account), false);
}

void account_set_pool_use(struct account *account, uint64_t in_use_bytes)
{
    atomic_store_explicit(&slot_of(account)->pool_in_use_bytes, in_use_bytes, memory_order_relaxed);
}

struct holdings account_holdings(struct account *account)
{
    presence_reap(account->presence, account->gpu);
    const struct record *record = record_of(account);
    struct holdings holdings = {0};
    for (uint32_t index = 0; index < record_slots_used(record); index++) {
        const struct record_slot *slot = &record->slots[index];
        if (!shares_gpu(account, slot))
            continue;
        holdings.reserved_bytes += atomic_load(&slot->reserved_bytes);
        uint64_t used_bytes = slot_used_bytes(slot);
        holdings.used_bytes += used_bytes;
        holdings.processes += used_bytes > 0;
        for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            holdings.kind_bytes[kind] += atomic_load(&slot->used_bytes[kind]);
        holdings.pool_in_use_bytes += atomic_load(&slot->pool_in_use_bytes);
    }
    return holdings;
}

void account_count_refusal(const struct account *account)
{
    atomic_fetch_add(&gpu_of(account)->refused_allocations, 1);
}

uint64_t account_context_bytes(const struct account *account)
{
    return atomic_load(&gpu_of(account)->context_bytes);
}

void account_note_context(const struct account *account, uint64_t bytes)
{
    _Atomic uint64_t *least = &gpu_of(account)->context_bytes;
    uint64_t known_bytes = atomic_load(least);
    while ((known_bytes == 0 || bytes < known_bytes) &&
           !atomic_compare_exchange_weak(least, &known_bytes, bytes)) {
    }
}

int64_t account_bill(const struct account *account, struct interval work, int64_t now_ns)
{
    int64_t billed_ns = timeline_add(&record_of(account)->timelines[account->gpu], work, now_ns);
    atomic_fetch_add(&gpu_of(account)->gpu_ns, (uint64_t)billed_ns);
    return billed_ns;
}

/* Zero is a new tenant, which starts with full savings however recently the host booted. */
static int64_t paid_until_of(int64_t stored_ns)
{
    return stored_ns ? stored_ns : INT64_MIN;
}

int64_t account_charge(const struct account *account, int64_t gpu_ns, int64_t now_ns)
{
    uint32_t cap_ppm = account_cap_ppm(account);
    if (!cap_ppm)
        return now_ns;
    _Atomic int64_t *paid_until = &gpu_of(account)->paid_until_ns;
    int64_t before_ns = atomic_load(paid_until);
    int64_t after_ns = 0;
    do
        after_ns = budget_charge(paid_until_of(before_ns), now_ns, gpu_ns, cap_ppm);
    while (!atomic_compare_exchange_weak(paid_until, &before_ns, after_ns ? after_ns : 1));
    return before_ns;
}

void account_trim_savings(const struct account *account, int64_t gpu_ns, int64_t now_ns)
{
    uint32_t cap_ppm = account_cap_ppm(account);
    _Atomic int64_t *paid_until = &gpu_of(account)->paid_until_ns;
    int64_t before_ns = atomic_load(paid_until);
    if (cap_ppm)
        atomic_compare_exchange_strong(
            paid_until, &before_ns, budget_trim(paid_until_of(before_ns), now_ns, gpu_ns, cap_ppm));
}

bool account_can_afford(const struct account *account, int64_t gpu_ns, int64_t now_ns)
{
    int64_t paid_until_ns = paid_until_of(atomic_load(&gpu_of(account)->paid_until_ns));
    uint32_t cap_ppm = account_cap_ppm(account);
    return !cap_ppm || budget_charge(paid_until_ns, now_ns, gpu_ns, cap_ppm) <= now_ns;
}

void account_throttled(const struct account *account, int64_t from_ns, int64_t to_ns)
{
    struct record_gpu *gpu = gpu_of(account);
    record_count_once(&gpu->throttled_ns, &gpu->throttled_until_ns, from_ns, to_ns);
}

void account_set_overdue(const struct account *account, int64_t now_ns)
{
    atomic_store(&record_of(account)->header.overdue_ns, now_ns);
}

int64_t account_overdue_ns(const struct account *account)
{
    return atomic_load(&record_of(account)->header.overdue_ns);
}

#include "ledger/standing.h"

#include "ledger/record.h"

/* A program that leaves the GPU idle in its turns saves up no more than this by it. */
#define MOST_OVERCHARGED_NS (50 * MILLISECOND_NS)

static struct record *record_of(const struct account *account)
{
    return account->presence->ledger.record;
}

static struct record_gpu *gpu_of(const struct account *account)
{
    return &record_of(account)->gpus[account->gpu];
}

struct standing standing_advance(const struct account *account, int64_t virtual_ns,
                                 int64_t floor_ns)
{
    struct record_gpu *gpu = gpu_of(account);
    return (struct standing){atomic_fetch_add(&gpu->virtual_ns, (uint64_t)virtual_ns) +
                                 (uint64_t)virtual_ns,
                             atomic_fetch_add(&gpu->floor_ns, floor_ns) + floor_ns};
}

void standing_correct(const struct account *account, struct standing from, struct standing to)
{
    atomic_compare_exchange_strong(&gpu_of(account)->virtual_ns, &from.virtual_ns, to.virtual_ns);
    atomic_compare_exchange_strong(&gpu_of(account)->floor_ns, &from.floor_ns, to.floor_ns);
}

int64_t standing_held(const struct account *account, int64_t from_ns, int64_t to_ns)
{
    struct record_gpu *gpu = gpu_of(account);
    return record_count_once(&gpu->held_ns, &gpu->held_until_ns, from_ns, to_ns);
}

int64_t standing_charge_ns(const struct account *account, int64_t held_ns)
{
    struct record_gpu *gpu = gpu_of(account);
    uint64_t before_ns = atomic_load(&gpu->charged_ns);
    uint64_t gpu_ns = 0;
    uint64_t after_ns = 0;
    do {
        gpu_ns = atomic_load(&gpu->gpu_ns);
        after_ns = max_u64(before_ns + (uint64_t)held_ns, gpu_ns);
    } while (!atomic_compare_exchange_weak(&gpu->charged_ns, &before_ns,
                                           min_u64(after_ns, gpu_ns + MOST_OVERCHARGED_NS)));
    return (int64_t)(after_ns - before_ns);
}

void standing_forgive(const struct account *account)
{
    standing_charge_ns(account, 0);
}

void standing_waited(const struct account *account, int64_t from_ns, int64_t to_ns)
{
    struct record_gpu *gpu = gpu_of(account);
    record_count_once(&gpu->waited_ns, &gpu->waited_until_ns, from_ns, to_ns);
}

uint64_t standing_gpu_ns(const struct account *account)
{
    return atomic_load(&gpu_of(account)->gpu_ns);
}

uint64_t standing_displaced(const struct account *account, int64_t added_ns)
{
    return atomic_fetch_add(&gpu_of(account)->displaced_ns, (uint64_t)added_ns) +
           (uint64_t)added_ns;
}

void standing_note_short(const struct account *account, int64_t now_ns)
{
    atomic_store(&gpu_of(account)->short_ns, now_ns);
}

bool standing_spans_gpus(const struct account *account)
{
    return atomic_load(&record_of(account)->gpus[1].ready) != 0;
}

static _Atomic int64_t *signal_word(const struct account *account, enum signal_kind kind)
{
    return &record_of(account)->header.signals[kind];
}

void standing_signal(const struct account *account, enum signal_kind kind, int64_t now_ns)
{
    atomic_store(signal_word(account, kind), now_ns - (now_ns % LEDGER_MOST_GPUS) + account->gpu);
}

struct signal standing_latest(const struct account *account, enum signal_kind kind)
{
    int64_t word = atomic_load(signal_word(account, kind));
    return (struct signal){word, word != 0 && word % LEDGER_MOST_GPUS == account->gpu};
}

void standing_withdraw(const struct account *account, enum signal_kind kind)
{
    struct signal latest = standing_latest(account, kind);
    if (latest.from_here)
        atomic_compare_exchange_strong(signal_word(account, kind), &latest.at_ns, 0);
}

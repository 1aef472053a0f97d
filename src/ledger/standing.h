/* What a tenant's processes share about its turns on one GPU, in its own record. Any thread may
 * call these. */
#ifndef TRANCHE_LEDGER_STANDING_H
#define TRANCHE_LEDGER_STANDING_H

#include "ledger/account.h"

/* See policy/turns/seat.h. */
struct standing {
    uint64_t virtual_ns;
    int64_t floor_ns;
};

/* Moves both clocks on, and returns where they then are. */
struct standing standing_advance(const struct account *account, int64_t virtual_ns,
                                 int64_t floor_ns);

/* Does nothing to a clock that another process has moved since `from` was read. */
void standing_correct(const struct account *account, struct standing from, struct standing to);

/* Counts time in a turn, and returns the part that no other process has counted. */
int64_t standing_held(const struct account *account, int64_t from_ns, int64_t to_ns);

/* What to charge for this much time in turns that others waited for: that, and any GPU time that
 * has been billed beyond all such charges. */
int64_t standing_charge_ns(const struct account *account, int64_t held_ns);

/* Forgets GPU time that was taken from nobody. */
void standing_forgive(const struct account *account);

void standing_waited(const struct account *account, int64_t from_ns, int64_t to_ns);
uint64_t standing_gpu_ns(const struct account *account);

/* Adds time in which others ran while the tenant had work on the GPU, and returns the sum. */
uint64_t standing_displaced(const struct account *account, int64_t added_ns);
void standing_note_short(const struct account *account, int64_t now_ns);

/* Signals between a tenant's GPUs. Only the latest of each kind is kept. */
enum signal_kind {
    SIGNAL_RESUMED, /* a process that its cap had held went on */
    SIGNAL_CALLED,  /* one began a turn */
    SIGNAL_STUCK    /* one has work that makes no progress, and may wait for another GPU's */
};

struct signal {
    int64_t at_ns; /* 0 for none */
    bool from_here;
};

bool standing_spans_gpus(const struct account *account);
void standing_signal(const struct account *account, enum signal_kind kind, int64_t now_ns);
struct signal standing_latest(const struct account *account, enum signal_kind kind);

/* Withdraws the signal if it came from this GPU. */
void standing_withdraw(const struct account *account, enum signal_kind kind);

#endif

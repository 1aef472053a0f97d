/* What a tenant's processes hold and owe together. */
#include "base/clock.h"
#include "ledger/record.h"
#include "scratch.h"

#include <pthread.h>

enum {
    QUOTA_BYTES = 1000,
    PLAYERS = 4,
    RACE_ROUNDS = 3000
};

static const struct limits limits = {.memory_bytes = QUOTA_BYTES, .compute_ppm = WHOLE_PPM / 4};

static struct account *join(unsigned char gpu)
{
    return &scratch_join(limits, gpu)->account;
}

static const struct usage *usage_of(const struct account *account)
{
    return &scratch_view(&account->presence->ledger)->gpus[account->gpu];
}

static void commit(struct account *account, uint64_t bytes)
{
    account_use(account, MEMORY_ALLOCATIONS, bytes);
    account_cancel(account, bytes);
}

static uint64_t held_by_all(struct account *account)
{
    struct holdings holdings = account_holdings(account);
    return holdings.used_bytes + holdings.reserved_bytes;
}

static void take(struct account *account, uint64_t bytes)
{
    assert_true(account_reserve(account, bytes));
    commit(account, bytes);
}

struct holder {
    struct account *account;
    uint64_t reserved_bytes;
    uint64_t used_bytes;
};

/* Keeps the model's `held_bytes` and `usage` for the holder's GPU. */
static void act_at_random(struct holder *holder, uint64_t *held_bytes, struct usage *usage)
{
    if (one_in(2)) {
        uint64_t bytes = one_in(4) ? QUOTA_BYTES - *held_bytes + one_in(2)
                                   : (uint64_t)any_magnitude(1, QUOTA_BYTES / 2);
        bool fits = *held_bytes + bytes <= QUOTA_BYTES;
        EXPECT_EQUAL(account_reserve(holder->account, bytes), fits);
        holder->reserved_bytes += fits ? bytes : 0;
        *held_bytes += fits ? bytes : 0;
        usage->refused_allocations += !fits;
        if (!fits)
            account_count_refusal(holder->account);
    } else if (one_in(2)) {
        commit(holder->account, holder->reserved_bytes);
        holder->used_bytes += holder->reserved_bytes;
        usage->memory_bytes += holder->reserved_bytes;
        usage->peak_bytes =
            (uint64_t)max_i64((int64_t)usage->peak_bytes, (int64_t)usage->memory_bytes);
        holder->reserved_bytes = 0;
    } else {
        account_cancel(holder->account, holder->reserved_bytes);
        account_refund(holder->account, MEMORY_ALLOCATIONS, holder->used_bytes);
        *held_bytes -= holder->reserved_bytes + holder->used_bytes;
        usage->memory_bytes -= holder->used_bytes;
        holder->reserved_bytes = holder->used_bytes = 0;
    }
}

static void the_books_of_two_gpus_agree_with_a_model(void)
{
    struct holder holders[PLAYERS];
    uint64_t held_bytes[2] = {0};
    struct usage usages[2] = {0};
    assert_int_equal(scratch_make(NULL), 0);
    for (size_t i = 0; i < PLAYERS; i++)
        holders[i] = (struct holder){.account = join(i % 2)};
    for (int step = 0; step < 200; step++) {
        size_t i = (size_t)any_between(0, PLAYERS - 1);
        act_at_random(&holders[i], &held_bytes[i % 2], &usages[i % 2]);
        EXPECT_EQUAL(held_by_all(holders[i].account), held_bytes[i % 2]);
    }
    for (size_t gpu = 0; gpu < 2; gpu++) {
        const struct usage *shown = usage_of(holders[gpu].account);
        EXPECT_EQUAL(shown->memory_bytes, usages[gpu].memory_bytes);
        EXPECT_EQUAL(shown->peak_bytes, usages[gpu].peak_bytes);
        EXPECT_EQUAL(shown->refused_allocations, usages[gpu].refused_allocations);
    }
    assert_int_equal(scratch_remove(NULL), 0);
}

/* `own` is the model of what this account holds. */
static void move_bytes_at_random(struct account *account, struct holdings *own)
{
    enum memory_kind kind = (enum memory_kind)any_between(0, MEMORY_KIND_COUNT - 1);
    uint64_t *kind_bytes = &own->kind_bytes[kind];
    uint64_t bytes = (uint64_t)any_magnitude(0, QUOTA_BYTES / 2);
    if (one_in(3)) {
        account_use(account, kind, bytes);
        account_cancel(account, 0);
        *kind_bytes += bytes;
    } else if (one_in(4)) {
        account_cancel(account, own->reserved_bytes);
        own->reserved_bytes = account_reserve(account, bytes) ? bytes : 0;
    } else {
        bytes = one_in(4) ? min_u64(bytes, *kind_bytes) : *kind_bytes;
        account_refund(account, kind, bytes);
        *kind_bytes -= bytes;
    }
    own->pool_in_use_bytes = (uint64_t)any_between(0, (int64_t)own->kind_bytes[MEMORY_POOLS]);
    account_set_pool_use(account, own->pool_in_use_bytes);
}

static struct holdings sum_on_gpu(const struct holdings own[PLAYERS], size_t gpu)
{
    struct holdings sum = {0};
    for (size_t i = gpu; i < PLAYERS; i += 2) {
        uint64_t before_bytes = sum.used_bytes;
        for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
            sum.kind_bytes[kind] += own[i].kind_bytes[kind];
            sum.used_bytes += own[i].kind_bytes[kind];
        }
        sum.processes += sum.used_bytes > before_bytes;
        sum.reserved_bytes += own[i].reserved_bytes;
        sum.pool_in_use_bytes += own[i].pool_in_use_bytes;
    }
    return sum;
}

static void expect_holdings(struct account *account, const struct holdings *right)
{
    struct holdings holdings = account_holdings(account);
    const struct usage *shown = usage_of(account);
    EXPECT_EQUAL(holdings.used_bytes, right->used_bytes);
    EXPECT_EQUAL(holdings.reserved_bytes, right->reserved_bytes);
    EXPECT_EQUAL(holdings.pool_in_use_bytes, right->pool_in_use_bytes);
    EXPECT_EQUAL(holdings.processes, right->processes);
    EXPECT_EQUAL(shown->memory_bytes, right->used_bytes);
    EXPECT_EQUAL(shown->pool_in_use_bytes, right->pool_in_use_bytes);
    for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        EXPECT_EQUAL(holdings.kind_bytes[kind], right->kind_bytes[kind]);
        EXPECT_EQUAL(shown->kind_bytes[kind], right->kind_bytes[kind]);
    }
}

/* Use is entered whatever the quota, so the tenant is often beyond it. */
static void every_kind_counts_in_the_holdings_the_peak_and_the_quota(void)
{
    struct account *accounts[PLAYERS];
    struct holdings own[PLAYERS] = {0};
    int64_t peak_bytes[2] = {0};
    int64_t kind_peak_bytes[2][MEMORY_KIND_COUNT] = {0};
    assert_int_equal(scratch_make(NULL), 0);
    for (size_t i = 0; i < PLAYERS; i++)
        accounts[i] = join(i % 2);
    for (int step = 0; step < 100; step++) {
        size_t i = (size_t)any_between(0, PLAYERS - 1);
        move_bytes_at_random(accounts[i], &own[i]);
        struct holdings sum = sum_on_gpu(own, i % 2);
        struct account *sibling = accounts[(i + 2) % PLAYERS];
        expect_holdings(sibling, &sum);
        peak_bytes[i % 2] = max_i64(peak_bytes[i % 2], (int64_t)sum.used_bytes);
        const struct usage *shown = usage_of(sibling);
        EXPECT_EQUAL(shown->peak_bytes, peak_bytes[i % 2]);
        for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
            int64_t *most_bytes = &kind_peak_bytes[i % 2][kind];
            *most_bytes = max_i64(*most_bytes, (int64_t)sum.kind_bytes[kind]);
            EXPECT_EQUAL(shown->kind_peak_bytes[kind], *most_bytes);
        }

        uint64_t room_bytes = excess_u64(QUOTA_BYTES, sum.used_bytes + sum.reserved_bytes);
        EXPECT(!account_reserve(sibling, room_bytes + 1));
        EXPECT(room_bytes == 0 || account_reserve(sibling, room_bytes));
        account_cancel(sibling, room_bytes);
    }
    assert_int_equal(scratch_remove(NULL), 0);
}

static void a_kind_of_a_later_release_counts_in_the_total(void **state)
{
    (void)state;
    struct account *account = join(0);
    struct account *later = join(0);
    later->presence->ledger.record->slots[later->slot].used_bytes[RECORD_MEMORY_KINDS - 1] = 600;
    expect_holdings(account, &(struct holdings){.used_bytes = 600, .processes = 1});
    assert_false(account_reserve(account, 401));
    assert_true(account_reserve(account, 400));
}

static void hold_every_kind(void)
{
    struct account *account = join(0);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        account_use(account, (enum memory_kind)kind, 100);
    account_set_pool_use(account, 50);
    account_note_context(account, 100);
}

static void of_a_dead_process_only_the_peaks_and_the_contexts_size_remain(void **state)
{
    (void)state;
    struct account *account = join(0);
    pid_t child = scratch_start_child(hold_every_kind);
    expect_holdings(account, &(struct holdings){.used_bytes = 400,
                                                .kind_bytes = {100, 100, 100, 100},
                                                .pool_in_use_bytes = 50,
                                                .processes = 1});
    scratch_kill_child(child);
    account_use(account, MEMORY_GRAPHS, 1);
    const struct holdings left = {.used_bytes = 1, .kind_bytes[MEMORY_GRAPHS] = 1, .processes = 1};
    expect_holdings(account, &left);

    struct account *heir = join(0);
    expect_holdings(heir, &left);
    assert_int_equal(usage_of(heir)->peak_bytes, 400);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        assert_int_equal(usage_of(heir)->kind_peak_bytes[kind], 100);
    assert_int_equal(account_context_bytes(heir), 100);
}

static void a_contexts_size_is_the_least_seen_on_its_gpu(void)
{
    struct account *accounts[PLAYERS];
    uint64_t least_bytes[2] = {0};
    assert_int_equal(scratch_make(NULL), 0);
    for (size_t i = 0; i < PLAYERS; i++)
        accounts[i] = join(i % 2);
    for (int step = 0; step < 20; step++) {
        for (size_t i = 0; i < PLAYERS; i++)
            EXPECT_EQUAL(account_context_bytes(accounts[i]), least_bytes[i % 2]);
        size_t i = (size_t)any_between(0, PLAYERS - 1);
        uint64_t bytes = (uint64_t)any_between(1, (int64_t)CARD_BYTES);
        account_note_context(accounts[i], bytes);
        least_bytes[i % 2] = least_bytes[i % 2] ? min_u64(least_bytes[i % 2], bytes) : bytes;
    }
    assert_int_equal(scratch_remove(NULL), 0);
}

static pthread_barrier_t barrier;
static atomic_int winners[RACE_ROUNDS];
static uint64_t race_bytes;

static void *race(void *account)
{
    for (size_t round = 0; round < RACE_ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        bool won = account_reserve(account, race_bytes);
        if (won)
            commit(account, race_bytes);
        winners[round] += won;
        pthread_barrier_wait(&barrier);
        account_refund(account, MEMORY_ALLOCATIONS, won ? race_bytes : 0);
    }
    return NULL;
}

static void exactly_as_many_racers_win_as_fit(void **state)
{
    (void)state;
    pthread_t threads[PLAYERS];
    pthread_barrier_init(&barrier, NULL, PLAYERS);
    for (int fitting = 1; fitting <= PLAYERS; fitting++) {
        race_bytes = QUOTA_BYTES / fitting;
        for (size_t i = 0; i < PLAYERS; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, race, join(0)), 0);
        for (size_t i = 0; i < PLAYERS; i++)
            pthread_join(threads[i], NULL);
        for (size_t round = 0; round < RACE_ROUNDS; round++)
            assert_int_equal(atomic_exchange(&winners[round], 0), fitting);
    }
}

static _Atomic uint64_t *claim_of(const struct account *account)
{
    return &account->presence->ledger.record->slots[account->slot].claimed_bytes;
}

static void hold_bytes_at_every_stage(void)
{
    struct account *account = join(0);
    take(account, 300);
    assert_true(account_reserve(account, 300));
    *claim_of(account) = 300;
}

static void a_process_killed_at_any_stage_is_refunded_and_its_slots_reused(void **state)
{
    (void)state;
    struct account *account = join(0);
    for (int round = 0; round < 20; round++) {
        pid_t child = scratch_start_child(hold_bytes_at_every_stage);
        assert_int_equal(held_by_all(account), 600);
        assert_int_equal(scratch_view(&account->presence->ledger)->member_count, 2);
        scratch_kill_child(child);
        assert_int_equal(usage_of(account)->memory_bytes, 0);
        assert_true(account_reserve(account, QUOTA_BYTES));
        account_cancel(account, QUOTA_BYTES);
    }
    assert_int_equal(record_slots_used(account->presence->ledger.record), 4);
}

static void a_process_stopped_in_a_claim_holds_nobody_up(void **state)
{
    (void)state;
    struct account *earlier = join(0);
    struct account *stopped = join(0);
    struct account *later = join(0);
    *claim_of(stopped) = 600;
    int64_t began_ns = clock_now_ns();
    assert_false(account_reserve(earlier, 600));
    assert_false(account_reserve(later, 600));
    for (int i = 0; i < 20; i++)
        assert_false(account_reserve(later, 600));
    assert_true(account_reserve(later, 400));
    assert_true(clock_now_ns() - began_ns < 2 * SECOND_NS);

    *claim_of(stopped) = 0;
    assert_true(account_reserve(later, 600));
}

static void *cancel_late(void *account)
{
    clock_sleep_ns(10 * MILLISECOND_NS);
    account_cancel(account, QUOTA_BYTES / 2);
    return NULL;
}

static void bytes_that_are_used_and_still_reserved_count_once(void **state)
{
    (void)state;
    struct account *slow = join(0);
    struct account *other = join(0);
    assert_true(account_reserve(slow, QUOTA_BYTES / 2));
    account_use(slow, MEMORY_ALLOCATIONS, QUOTA_BYTES / 2);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_late, slow), 0);
    bool granted = account_reserve(other, QUOTA_BYTES / 2);
    pthread_join(thread, NULL);
    assert_true(granted);
    assert_false(account_reserve(other, 1));
}

static atomic_bool enough;

static void *move_to_and_fro(void *account)
{
    while (!enough) {
        account_keep(account, 600);
        account_refund(account, MEMORY_ALLOCATIONS, 600);
        commit(account, 600);
    }
    return NULL;
}

static void bytes_that_move_to_and_fro_are_never_missed(void **state)
{
    (void)state;
    struct account *mover = join(0);
    struct account *other = join(0);
    take(mover, 600);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, move_to_and_fro, mover), 0);
    bool granted = false;
    for (int64_t end_ns = clock_now_ns() + SECOND_NS; !granted && clock_now_ns() < end_ns;)
        granted = account_reserve(other, 600);
    enough = true;
    pthread_join(thread, NULL);
    assert_false(granted);
}

static void a_process_stopped_before_it_cancels_is_waited_for_once(void **state)
{
    (void)state;
    struct account *stopped = join(0);
    struct account *other = join(0);
    assert_true(account_reserve(stopped, 600));
    account_use(stopped, MEMORY_ALLOCATIONS, 100);
    int64_t began_ns = clock_now_ns();
    for (int i = 0; i < 20; i++)
        assert_false(account_reserve(other, 600));
    assert_true(clock_now_ns() - began_ns < 2 * SECOND_NS);

    account_cancel(stopped, 600);
    assert_true(account_reserve(other, 900));
}

static void processes_share_one_budget_for_each_gpu(void **state)
{
    (void)state;
    struct account *first = join(0);
    struct account *second = join(0);
    struct account *elsewhere = join(1);
    int64_t now_ns = MILLISECOND_NS;
    assert_true(account_can_afford(second, 50 * MILLISECOND_NS, now_ns));
    assert_false(account_can_afford(second, 101 * MILLISECOND_NS, now_ns));

    account_charge(first, SECOND_NS, now_ns);
    int64_t paid_until_ns = account_charge(second, SECOND_NS, now_ns);
    assert_in_range(paid_until_ns - now_ns, 3600 * MILLISECOND_NS, 4 * SECOND_NS);
    assert_false(account_can_afford(first, 0, paid_until_ns + (4 * SECOND_NS) - 1));
    assert_true(account_can_afford(first, 0, paid_until_ns + (4 * SECOND_NS)));
    assert_true(account_can_afford(elsewhere, 50 * MILLISECOND_NS, now_ns));
}

static void work_and_waits_that_overlap_count_once(void **state)
{
    (void)state;
    struct account *accounts[] = {join(0), join(0)};
    for (int64_t i = 0; i < 2; i++) {
        int64_t from_ns = (1000 + (i * 10)) * TIMELINE_BIN_NS;
        int64_t length_ns = INT64_C(30) * TIMELINE_BIN_NS;
        int64_t to_ns = from_ns + length_ns;
        account_bill(accounts[i], (struct interval){from_ns, to_ns, length_ns}, to_ns);
        account_throttled(accounts[i], from_ns, to_ns);
    }
    assert_int_equal(usage_of(accounts[0])->gpu_ns, 40 * TIMELINE_BIN_NS);
    assert_int_equal(usage_of(accounts[0])->throttled_ns, 40 * TIMELINE_BIN_NS);
}

static void one_gpu_too_many_is_an_error(void **state)
{
    (void)state;
    struct presence *presence = join(0)->presence;
    struct account account;
    struct error error;
    for (int gpu = 1; gpu <= LEDGER_MOST_GPUS; gpu++) {
        struct gpu_uuid uuid = {.bytes[15] = (unsigned char)gpu};
        assert_int_equal(account_open(&account, presence, &uuid, CARD_BYTES, &error),
                         gpu < LEDGER_MOST_GPUS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(the_books_of_two_gpus_agree_with_a_model, 50),
        PROPERTY(every_kind_counts_in_the_holdings_the_peak_and_the_quota, 30),
        SCRATCH_TEST(a_kind_of_a_later_release_counts_in_the_total),
        SCRATCH_TEST(of_a_dead_process_only_the_peaks_and_the_contexts_size_remain),
        PROPERTY(a_contexts_size_is_the_least_seen_on_its_gpu, 30),
        SCRATCH_TEST(exactly_as_many_racers_win_as_fit),
        SCRATCH_TEST(a_process_killed_at_any_stage_is_refunded_and_its_slots_reused),
        SCRATCH_TEST(a_process_stopped_in_a_claim_holds_nobody_up),
        SCRATCH_TEST(bytes_that_are_used_and_still_reserved_count_once),
        SCRATCH_TEST(bytes_that_move_to_and_fro_are_never_missed),
        SCRATCH_TEST(a_process_stopped_before_it_cancels_is_waited_for_once),
        SCRATCH_TEST(processes_share_one_budget_for_each_gpu),
        SCRATCH_TEST(work_and_waits_that_overlap_count_once),
        SCRATCH_TEST(one_gpu_too_many_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

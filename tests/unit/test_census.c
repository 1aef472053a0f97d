#include "base/clock.h"
#include "ledger/census.h"
#include "ledger/control.h"
#include "scratch.h"

#include <stdio.h>

#define QUOTA_BYTES (UINT64_C(60) << 30)

static const struct gpu_uuid card = {{7}};

static void post(struct ticket *ticket, enum ticket_stage stage, int64_t life_ns)
{
    struct error error;
    ticket->body.stage = (uint8_t)stage;
    assert_true(ticket_post(ticket, scratch_directory, life_ns, &error));
}

static struct ticket ticket_for(const char *name, int64_t arrived_ns)
{
    struct ticket ticket = {.body = {.card_count = 1,
                                     .arrived_ns = arrived_ns,
                                     .claimed = 1,
                                     .memory_bytes = QUOTA_BYTES,
                                     .cards = {card}}};
    (void)snprintf(ticket.body.name, sizeof ticket.body.name, "%s", name);
    return ticket;
}

static void expect_census(const struct ticket *own, size_t asking, uint64_t promised_bytes)
{
    struct census census = {0};
    struct error error;
    assert_true(census_take(&census, scratch_directory, own, NULL, NULL, &error));
    EXPECT_EQUAL(census.ticket_count, asking);
    EXPECT_EQUAL(census_room(&census, &card, CARD_BYTES).promised_bytes, promised_bytes);
    census_free(&census);
}

static void a_claim_counts_only_within_its_life(void **state)
{
    (void)state;
    struct ticket ticket = ticket_for("team", 1);
    post(&ticket, TICKET_CLAIMING, TICKET_LONGEST_LIFE_NS);
    expect_census(NULL, 1, 0);
    expect_census(&ticket, 0, 0);
    post(&ticket, TICKET_CLAIMING, -1);
    expect_census(NULL, 0, 0);
    post(&ticket, TICKET_CLAIMING, 100 * TICKET_LONGEST_LIFE_NS);
    expect_census(NULL, 0, 0);
    ticket_withdraw(&ticket);
    EXPECT_EQUAL(scratch_file_count(), 0);
}

/* Its owner has to be able to tell that it came late, and no run of its tenant may ride on it. */
static void a_late_grant_counts_against_other_tenants_only(void **state)
{
    (void)state;
    struct ticket late = ticket_for("team", 1);
    struct ticket mate = ticket_for("team", 2);
    struct ticket rival = ticket_for("other", 3);
    post(&late, TICKET_CLAIMING, -1);
    post(&late, TICKET_GRANTED, TICKET_LIFE_NS);
    EXPECT(late.body.lapses_ns < clock_now_ns());
    expect_census(&rival, 0, QUOTA_BYTES);
    expect_census(&mate, 1, 0);
    ticket_withdraw(&late);
}

static void a_promise_counts_once_on_its_way_into_the_record(void **state)
{
    (void)state;
    struct tenant_spec spec = {.name = "team", .limits.memory_bytes = QUOTA_BYTES};
    struct ticket ticket = ticket_for("team", 1);
    struct ledger ledger;
    struct error error;
    assert_true(
        ledger_open(&ledger, scratch_directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, &error));
    expect_census(NULL, 0, 0);
    post(&ticket, TICKET_GRANTED, 0);
    expect_census(NULL, 0, QUOTA_BYTES);
    ledger_add_gpu(&ledger, &card, CARD_BYTES, false);
    expect_census(NULL, 0, QUOTA_BYTES);
    ticket_withdraw(&ticket);
    expect_census(NULL, 0, QUOTA_BYTES);
    ledger_close(&ledger);
    expect_census(NULL, 0, 0);
}

static void start(struct ledger *ledger, struct tenant_spec spec)
{
    struct error error;
    assert_true(ledger_open(ledger, scratch_directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, &error));
    ledger_add_gpu(ledger, &card, CARD_BYTES, false);
}

static void expect_promises(uint64_t promised_bytes, uint32_t guaranteed_ppm)
{
    struct census census = {0};
    struct error error;
    assert_true(census_take(&census, scratch_directory, NULL, NULL, NULL, &error));
    EXPECT_EQUAL(census_room(&census, &card, CARD_BYTES).promised_bytes, promised_bytes);
    EXPECT_EQUAL(census_guaranteed_ppm(&census, &card), guaranteed_ppm);
    census_free(&census);
}

static void a_grant_can_promise_memory_and_time_to_different_tenants(void **state)
{
    (void)state;
    struct ledger outer;
    struct ledger inner;
    struct ticket ticket = ticket_for("outer", 1);
    ticket.body.guarantee_ppm = 40;
    (void)snprintf(ticket.body.guarantor, sizeof ticket.body.guarantor, "inner");
    post(&ticket, TICKET_GRANTED, 0);
    expect_promises(QUOTA_BYTES, 40);
    start(&outer, (struct tenant_spec){.name = "outer", .limits.memory_bytes = QUOTA_BYTES});
    expect_promises(QUOTA_BYTES, 40);
    start(&inner, (struct tenant_spec){.name = "inner",
                                       .parent = "outer",
                                       .limits = {.memory_bytes = 9, .guarantee_ppm = 40}});
    expect_promises(QUOTA_BYTES, 40);
    ticket_withdraw(&ticket);
    ledger_close(&inner);
    expect_promises(QUOTA_BYTES, 0);
    ledger_close(&outer);
}

static void growth_counts_once_on_its_way_into_the_record(void **state)
{
    (void)state;
    struct ledger ledger;
    struct ticket ticket = ticket_for("team", 1);
    ticket.body.grows = 1;
    ticket.body.guarantee_ppm = 70;
    start(&ledger,
          (struct tenant_spec){.name = "team", .limits = {.memory_bytes = 5, .guarantee_ppm = 20}});
    post(&ticket, TICKET_GRANTED, 0);
    expect_promises(QUOTA_BYTES, 70);
    control_set_limits(&ledger, &(struct limits){.memory_bytes = QUOTA_BYTES, .guarantee_ppm = 70},
                       0);
    expect_promises(QUOTA_BYTES, 70);
    ticket_withdraw(&ticket);
    expect_promises(QUOTA_BYTES, 70);
    ledger_close(&ledger);
}

static void only_an_evicted_family_loses_its_promises(void **state)
{
    (void)state;
    struct ledger outer;
    struct ledger inner;
    start(&outer, (struct tenant_spec){.name = "outer"});
    start(&inner,
          (struct tenant_spec){.name = "inner",
                               .parent = "outer",
                               .limits = {.memory_bytes = QUOTA_BYTES, .guarantee_ppm = 40}});
    for (enum run_state run_state = RUN_RUNNING; run_state <= RUN_RESTORING; run_state++) {
        bool kept = run_state != RUN_EVICTED;
        control_set_run_state(&outer, run_state);
        expect_promises(kept ? QUOTA_BYTES : 0, kept ? 40 : 0);
    }

    struct ticket ticket = ticket_for("outer", 1);
    ticket.body.grows = 1;
    ticket.body.guarantee_ppm = 40;
    control_set_run_state(&outer, RUN_EVICTED);
    post(&ticket, TICKET_GRANTED, 0);
    expect_promises(QUOTA_BYTES, 40);
    control_set_run_state(&outer, RUN_RESTORING);
    expect_promises(QUOTA_BYTES, 40);
    ticket_withdraw(&ticket);
    ledger_close(&inner);
    ledger_close(&outer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_claim_counts_only_within_its_life),
        SCRATCH_TEST(a_late_grant_counts_against_other_tenants_only),
        SCRATCH_TEST(a_promise_counts_once_on_its_way_into_the_record),
        SCRATCH_TEST(a_grant_can_promise_memory_and_time_to_different_tenants),
        SCRATCH_TEST(growth_counts_once_on_its_way_into_the_record),
        SCRATCH_TEST(only_an_evicted_family_loses_its_promises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/clock.h"
#include "ledger/census.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_claim_counts_only_within_its_life),
        SCRATCH_TEST(a_late_grant_counts_against_other_tenants_only),
        SCRATCH_TEST(a_promise_counts_once_on_its_way_into_the_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

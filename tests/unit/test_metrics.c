/* What of the exporter depends on minutes passing, or on records that a test cannot make. */
#include "report/metrics/catalogue.h"
#include "report/metrics/tenants.h"
#include "report/metrics/window.h"

/* After ours, because cmocka has a macro called fail. */
#include "property.h"

#include <stdio.h>
#include <stdlib.h>

#define REFUSED "tranche_tenant_refused_allocations_total"

static const struct metric_style STYLE = {.devices.gpus = STYLE_ALL_GPUS};

static struct tenant_row tenant(const char *name, uint64_t life, uint64_t refused)
{
    return (struct tenant_row){.name = label_of(name, LABEL_SOURCE_BYTES),
                               .user = {"u"},
                               .gpu_uuid = {"G"},
                               .life = life,
                               .attached = true,
                               .refused_allocations = known_if(true, refused)};
}

static void update(struct accounts *accounts, struct tenant_row *rows, size_t count, int64_t now_ns)
{
    struct snapshot snapshot = {.tenants = rows, .tenant_count = count};
    struct error error;
    assert_true(accounts_update(accounts, &snapshot, &STYLE, now_ns, &error));
}

static size_t times_on_page(const struct accounts *accounts, const char *text)
{
    struct exposition page = {0};
    tenants_expose(&page, accounts, &STYLE);
    size_t count = 0;
    for (size_t at = 0; at + strlen(text) <= page.length; at++)
        count += memcmp(page.text + at, text, strlen(text)) == 0;
    free(page.text);
    return count;
}

static void an_ended_tenant_lingers_and_its_totals_last_longer(void **state)
{
    (void)state;
    struct accounts accounts = {0};
    struct tenant_row row = tenant("a", 1, 5);
    update(&accounts, &row, 1, 0);
    update(&accounts, NULL, 0, ACCOUNTS_LINGER_NS);
    assert_int_equal(times_on_page(&accounts, "\"G\"} 5\n"), 1);
    update(&accounts, NULL, 0, ACCOUNTS_LINGER_NS + 1);
    assert_int_equal(times_on_page(&accounts, "tenant"), 0);
    row = tenant("a", 2, 2);
    update(&accounts, &row, 1, 2 * ACCOUNTS_LINGER_NS);
    assert_int_equal(times_on_page(&accounts, "\"G\"} 7\n"), 1);
    row.refused_allocations.value = 0;
    update(&accounts, &row, 1, 2 * ACCOUNTS_LINGER_NS);
    assert_int_equal(times_on_page(&accounts, "\"G\"} 7\n"), 1);
    accounts_free(&accounts);
}

static void lives_of_one_name_count_once_in_any_order(void **state)
{
    (void)state;
    for (int order = 0; order < 2; order++) {
        struct accounts accounts = {0};
        struct tenant_row first = tenant("a", 1, 100);
        update(&accounts, &first, 1, 0);
        struct tenant_row ended[2];
        ended[order] = tenant("a", 1, 101);
        ended[!order] = tenant("a", 2, 20);
        struct tenant_row last = tenant("a", 3, 3000);
        struct snapshot snapshot = {
            .tenants = &last, .tenant_count = 1, .ended = ended, .ended_count = 2};
        struct error error;
        assert_true(accounts_update(&accounts, &snapshot, &STYLE, 1, &error));
        assert_true(accounts_update(&accounts, NULL, &STYLE, 2, &error));
        update(&accounts, &last, 1, 3);
        assert_int_equal(times_on_page(&accounts, "\"G\"} 3121\n"), 1);
        assert_int_equal(accounts.entries[0]->life_count, 1);
        accounts_free(&accounts);
    }
}

static void only_the_latest_ended_tenants_are_kept(void **state)
{
    (void)state;
    struct accounts accounts = {0};
    for (int i = 0; i < ACCOUNTS_MOST_ENDED + 10; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", i);
        struct tenant_row row = tenant(name, (uint64_t)i + 1, 0);
        update(&accounts, &row, 1, i);
    }
    update(&accounts, NULL, 0, SECOND_NS);
    assert_int_equal(accounts.count, ACCOUNTS_MOST_ENDED);
    assert_int_equal(times_on_page(&accounts, REFUSED "{tenant=\"9\""), 0);
    assert_int_equal(times_on_page(&accounts, REFUSED "{tenant=\"10\""), 1);
    accounts_free(&accounts);
}

static void no_two_series_share_their_labels(void **state)
{
    (void)state;
    struct accounts accounts = {0};
    struct tenant_row rows[] = {tenant("a", 1, 1), tenant("a", 2, 1), tenant("a", 3, 1),
                                tenant("a", 4, 1)};
    rows[2].uid = 7;
    rows[3].uid = 8;
    rows[3].user.text[0] = '\0';
    update(&accounts, rows, COUNT_OF(rows), 0);
    rows[0].user.text[0] = '\0';
    update(&accounts, rows, COUNT_OF(rows), 1);
    assert_int_equal(times_on_page(&accounts, REFUSED "{"), 3);
    assert_int_equal(
        times_on_page(&accounts, REFUSED "{tenant=\"a\",user=\"u\",gpu=\"\",UUID=\"G\"} 2\n"), 1);
    assert_int_equal(times_on_page(&accounts, REFUSED "{tenant=\"a\",user=\"uid:7\""), 1);
    assert_int_equal(times_on_page(&accounts, REFUSED "{tenant=\"a\",user=\"8\""), 1);
    accounts_free(&accounts);
}

static void hold(struct pod_map *map, const char *tenant_name, const char *pod)
{
    struct pod_names names = {.space = "n", .container = "c"};
    (void)snprintf(names.pod, sizeof names.pod, "%s", pod);
    pod_map_free(map);
    assert_true(pod_map_add(map, HOLDING_TENANT, tenant_name, &names));
}

static void a_pod_that_is_named_late_gets_all_its_use_and_keeps_it(void **state)
{
    (void)state;
    struct pod_map pods = {0};
    struct accounts accounts = {.pods = &pods};
    struct tenant_row row = tenant("a", 1, 5);
    update(&accounts, &row, 1, 0);
    hold(&pods, "a", "p");
    row.refused_allocations.value = 6;
    update(&accounts, &row, 1, 1);
    assert_int_equal(times_on_page(&accounts, "container=\"c\",namespace=\"n\",pod=\"p\"} 6\n"), 1);
    pod_map_free(&pods);
    row.refused_allocations.value = 7;
    update(&accounts, &row, 1, 2);
    assert_int_equal(times_on_page(&accounts, "pod=\"p\"} 7\n"), 1);
    assert_int_equal(times_on_page(&accounts, REFUSED "{"), 1);
    accounts_free(&accounts);
}

static void the_next_pod_of_a_share_starts_from_nothing(void **state)
{
    (void)state;
    struct pod_map pods = {0};
    struct accounts accounts = {.pods = &pods};
    hold(&pods, "a", "first");
    struct tenant_row ended = tenant("a", 1, 100);
    update(&accounts, &ended, 1, 0);

    hold(&pods, "a", "second");
    ended.refused_allocations.value = 101;
    struct tenant_row row = tenant("a", 2, 20);
    struct snapshot snapshot = {
        .tenants = &row, .tenant_count = 1, .ended = &ended, .ended_count = 1};
    struct error error;
    assert_true(accounts_update(&accounts, &snapshot, &STYLE, 1, &error));

    /* The third is seen before the kubelet has named it. Nothing is counted twice. */
    row = tenant("a", 3, 2);
    update(&accounts, &row, 1, 2);
    hold(&pods, "a", "third");
    row.refused_allocations.value = 5;
    update(&accounts, &row, 1, 3);
    assert_int_equal(times_on_page(&accounts, "pod=\"first\"} 101\n"), 1);
    assert_int_equal(times_on_page(&accounts, "pod=\"second\"} 22\n"), 1);
    assert_int_equal(times_on_page(&accounts, "pod=\"third\"} 3\n"), 1);
    accounts_free(&accounts);
    pod_map_free(&pods);
}

static void nested_tenants_have_their_ancestor_s_pod(void **state)
{
    (void)state;
    struct pod_map pods = {0};
    hold(&pods, "a", "p");
    struct tenant_row rows[] = {tenant("a", 1, 0), tenant("b", 2, 0), tenant("c", 3, 0),
                                tenant("ring", 4, 0)};
    rows[1].parent = rows[0].name;
    rows[2].parent = rows[1].name;
    rows[3].parent = rows[3].name;
    struct snapshot snapshot = {.tenants = rows, .tenant_count = COUNT_OF(rows)};
    assert_string_equal(pod_of_tenant(&pods, &snapshot, &rows[2])->pod, "p");
    assert_null(pod_of_tenant(&pods, &snapshot, &rows[3]));
    pod_map_free(&pods);
}

static void an_event_counts_for_the_window_and_at_most_a_step_more(void **state)
{
    (void)state;
    const int64_t length_ns = WINDOW_STEPS * SECOND_NS;
    struct window window = {0};
    for (int64_t second = 1000; second < 1200; second++) {
        window_advance(&window, length_ns, second * SECOND_NS);
        window_add(&window, 79);
        assert_int_equal(window.sums.counts[0], min_i64(second - 999, WINDOW_STEPS + 1));
    }
    window_advance(&window, length_ns, 9000 * SECOND_NS);
    assert_int_equal(window.sums.counts[0], 0);
    for (uint32_t code = 0; code <= WINDOW_MOST_CODES; code++)
        window_add(&window, code);
    for (size_t i = 0; i < WINDOW_MOST_CODES; i++)
        assert_true(window.sums.codes[i] == i && window.sums.counts[i] == 1);
}

static void each_name_belongs_to_one_field(void **state)
{
    (void)state;
    const char *name;
    for (size_t position = 0; (name = field_next_name(&position));)
        assert_ptr_equal(field_find(name)->names[(position - 1) % FIELD_MOST_NAMES], name);
    assert_true(catalogue_has("dcgm_fi_prof_nvdec7_active"));
    assert_false(catalogue_has("DCGM_FI_PROF_NVDEC_ACTIVE"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ended_tenant_lingers_and_its_totals_last_longer),
        cmocka_unit_test(lives_of_one_name_count_once_in_any_order),
        cmocka_unit_test(only_the_latest_ended_tenants_are_kept),
        cmocka_unit_test(no_two_series_share_their_labels),
        cmocka_unit_test(a_pod_that_is_named_late_gets_all_its_use_and_keeps_it),
        cmocka_unit_test(the_next_pod_of_a_share_starts_from_nothing),
        cmocka_unit_test(nested_tenants_have_their_ancestor_s_pod),
        cmocka_unit_test(an_event_counts_for_the_window_and_at_most_a_step_more),
        cmocka_unit_test(each_name_belongs_to_one_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

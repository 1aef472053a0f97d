/* Format version 1 is an ABI between releases, so its layout is written out here a second time. */
#include "ledger/record.h"
#include "property.h"

#include <string.h>

#define PIN(type, field, offset, bytes)                             \
    do {                                                            \
        assert_int_equal(offsetof(struct type, field), offset);     \
        assert_int_equal(sizeof(((struct type *)0)->field), bytes); \
    } while (0)

static void the_file_keeps_its_names_and_sections(void **state)
{
    (void)state;
    assert_int_equal(RECORD_VERSION, 1);
    assert_string_equal(RECORD_MAGIC, "tranche");
    assert_string_equal(RECORD_SUFFIX, ".tenant");
    assert_int_equal(RECORD_LEASE_BYTE, 0);
    assert_int_equal(RECORD_FIRST_SLOT_BYTE, 1);
    PIN(record, header, 0, 512);
    PIN(record, gpus, 512, 16 * 256);
    PIN(record, slots, 4608, 1024 * 128);
    PIN(record, timelines, 135680, 16 * 4096 * 4);
    PIN(record_annex, failures, 0, 4 * 2048);
    PIN(record_failure, checksum, 8, 8);
    PIN(record_failure, text.kernel, 16, 1280);
    PIN(record_failure, text.reason, 1296, 752);
}

static void the_header_keeps_its_layout(void **state)
{
    (void)state;
    PIN(record_header, magic, 0, 8);
    PIN(record_header, version, 8, 4);
    PIN(record_header, record_bytes, 12, 4);
    PIN(record_header, name, 16, 64);
    PIN(record_header, parent, 80, 64);
    PIN(record_header, memory_bytes, 144, 8);
    PIN(record_header, memory_ppm, 152, 4);
    PIN(record_header, compute_ppm, 156, 4);
    PIN(record_header, slots_used, 160, 4);
    PIN(record_header, overdue_ns, 168, 8);
    PIN(record_header, guarantee_ppm, 176, 4);
    PIN(record_header, priority, 180, 4);
    PIN(record_header, controllable, 184, 4);
    PIN(record_header, run_state, 188, 4);
    PIN(record_header, changed, 192, 32);
    PIN(record_header, changes, 224, 4);
    PIN(record_header, inherited, 228, 4);
    PIN(record_header, sms_count, 256, 4);
    PIN(record_header, sms_ppm, 260, 4);
    PIN(record_header, concurrent, 264, 4);
    PIN(record_header, role, 268, 4);
    PIN(record_header, failed_launches, 272, 8);
    PIN(record_header, saved_calls, 280, 8);
    PIN(record_header, job, 288, 32);
}

static void a_gpu_keeps_its_layout(void **state)
{
    (void)state;
    PIN(record_gpu, key, 0, 8);
    PIN(record_gpu, uuid, 8, 16);
    PIN(record_gpu, ready, 24, 4);
    PIN(record_gpu, card_bytes, 32, 8);
    PIN(record_gpu, peak_bytes, 40, 8);
    PIN(record_gpu, refused_allocations, 48, 8);
    PIN(record_gpu, context_bytes, 56, 8);
    PIN(record_gpu, paid_until_ns, 64, 8);
    PIN(record_gpu, gpu_ns, 72, 8);
    PIN(record_gpu, throttled_ns, 80, 8);
    PIN(record_gpu, throttled_until_ns, 88, 8);
    PIN(record_gpu, kind_peak_bytes, 96, 64);
    PIN(record_gpu, sm_split, 232, 8);
    PIN(record_gpu, sm_groups, 240, 8);
    PIN(record_gpu, card_limits, 248, 8);
}

static void a_slot_keeps_its_layout(void **state)
{
    (void)state;
    PIN(record_slot, generation, 0, 8);
    PIN(record_slot, pid, 8, 4);
    PIN(record_slot, gpu, 12, 2);
    PIN(record_slot, process, 14, 2);
    PIN(record_slot, claimed_bytes, 16, 8);
    PIN(record_slot, reserved_bytes, 24, 8);
    PIN(record_slot, used_bytes, 32, 64);
    PIN(record_slot, pool_in_use_bytes, 96, 8);
    PIN(record_slot, immovables, 104, 16);
    PIN(record_slot, heeding_generation, 120, 4);
    PIN(record_slot, moves, 124, 4);
    assert_int_equal(MEMORY_ALLOCATIONS, 0);
    assert_int_equal(MEMORY_CONTEXTS, 1);
    assert_int_equal(MEMORY_POOLS, 2);
    assert_int_equal(MEMORY_GRAPHS, 3);
}

/* Two releases that hashed a UUID differently would give one GPU two allowances. */
static void a_gpus_key_and_a_bins_encoding_stay_the_same(void **state)
{
    (void)state;
    static struct record record;
    struct ledger ledger = {.record = &record};
    struct gpu_uuid uuid = {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}};
    assert_int_equal(ledger_add_gpu(&ledger, &uuid, 1, true), 0);
    assert_int_equal(record.gpus[0].key, UINT64_C(0xda552274efcc42c3));

    int64_t from_ns = ((INT64_C(3) * 4096) + 5) * 32768;
    timeline_add(record.timelines, (struct interval){from_ns, from_ns + 7, 7}, from_ns + 7);
    assert_int_equal(record.timelines[0].bins[5], (3 << 16) + 7);
}

static void assert_verdict(struct record_header header, size_t file_bytes, const char *refusal)
{
    struct error error = {0};
    assert_int_equal(record_check(&header, (int64_t)file_bytes, "/the/path", &error), !refusal);
    if (refusal && (!strstr(error.text, refusal) || !strstr(error.text, "/the/path")))
        fail_msg("expected \"%s\" and the path in \"%s\"", refusal, error.text);
}

static void only_a_whole_record_of_this_version_is_used(void **state)
{
    (void)state;
    enum {
        WHOLE = sizeof(struct record)
    };
#define HEADER(...) ((struct record_header){.magic = RECORD_MAGIC, __VA_ARGS__})
    assert_verdict(HEADER(1, WHOLE), WHOLE, NULL);
    assert_verdict(HEADER(1, WHOLE + 4096), WHOLE + 4096, NULL);
    assert_verdict(HEADER(2, WHOLE), WHOLE, "version 2");
    assert_verdict(HEADER(1, WHOLE), WHOLE - 1, "damaged");
    assert_verdict(HEADER(1, WHOLE - 1), WHOLE, "damaged");
    assert_verdict(HEADER(1, WHOLE, .compute_ppm = WHOLE_PPM + 1), WHOLE, "damaged");
    assert_verdict(HEADER(1, WHOLE, .memory_ppm = WHOLE_PPM + 1), WHOLE, "damaged");
    assert_verdict(HEADER(1, WHOLE), 100, "not a tenant record");
    assert_verdict((struct record_header){.version = 1}, WHOLE, "not a tenant record");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_file_keeps_its_names_and_sections),
        cmocka_unit_test(the_header_keeps_its_layout),
        cmocka_unit_test(a_gpu_keeps_its_layout),
        cmocka_unit_test(a_slot_keeps_its_layout),
        cmocka_unit_test(a_gpus_key_and_a_bins_encoding_stay_the_same),
        cmocka_unit_test(only_a_whole_record_of_this_version_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

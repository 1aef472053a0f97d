/* The arithmetic of a launch's limits. */
#include "policy/shape.h"
#include "property.h"

static const struct card_bounds CARD = {.grid = {INT32_MAX, 65535, 65535},
                                        .block = {1024, 1024, 64},
                                        .threads = 1024,
                                        .registers = 65536,
                                        .shared_bytes = 49152,
                                        .opted_shared_bytes = 232448,
                                        .has_clusters = true};

/* As the hardware has it: each quarter of an SM holds whole warps. */
static uint32_t threads_that_fit(uint32_t registers)
{
    uint64_t warps_a_quarter = 16384 / (32 * align_up_u64(registers, 8));
    return (uint32_t)min_u64(warps_a_quarter * 4 * 32, 1024);
}

static void registers_are_rounded_by_warp_and_by_four_warps(void **state)
{
    (void)state;
    assert_int_equal(shape_block_registers(186, 300), 73728);
    assert_int_equal(shape_block_registers(186, 256), 49152);
    assert_int_equal(shape_block_registers(162, 384), 64512);
    assert_int_equal(shape_block_registers(162, 385), 86016);
}

static void a_block_is_blamed_on_what_holds_it_back(void)
{
    uint32_t registers = (uint32_t)any_between(1, 255);
    uint32_t fitting = threads_that_fit(registers);
    uint32_t bound = (uint32_t)any_between(1, 2048);
    struct kernel_bounds kernel = {.threads = (uint32_t)min_u64(bound, fitting),
                                   .registers = registers};
    struct shape shape = {.block = {(uint32_t)any_between(1, 1100), 1, 1}};
    struct breach breach = shape_check_block(&shape, &CARD, &kernel);

    enum cause cause = bound < fitting ? CAUSE_LAUNCH_BOUNDS : CAUSE_REGISTERS;
    if (shape.block[0] > CARD.threads)
        cause = CAUSE_BLOCK_THREADS;
    EXPECT_EQUAL(breach.cause, shape.block[0] > kernel.threads ? cause : CAUSE_UNKNOWN);
    EXPECT(!breach.cause || (breach.asked > breach.allowed && breach.largest == kernel.threads));
}

static void the_largest_depth_is_allowed_and_one_more_is_not(void)
{
    struct kernel_bounds kernel = {.threads = (uint32_t)any_between(32, 1024), .registers = 16};
    struct shape shape = {
        .block = {(uint32_t)any_between(1, 32), 1, (uint32_t)any_between(65, 99)}};
    struct breach breach = shape_check_block(&shape, &CARD, &kernel);
    EXPECT_EQUAL(breach.cause, CAUSE_BLOCK_SIDE);
    shape.block[2] = (uint32_t)breach.largest;
    EXPECT_EQUAL(shape_check_block(&shape, &CARD, &kernel).cause, CAUSE_UNKNOWN);
    shape.block[2]++;
    EXPECT(shape_check_block(&shape, &CARD, &kernel).cause != CAUSE_UNKNOWN);
}

static void a_volume_does_not_wrap(void **state)
{
    (void)state;
    struct kernel_bounds kernel = {.threads = 1024, .registers = 16};
    struct shape shape = {.block = {1U << 31, 1U << 31, 4}};
    assert_int_equal(shape_check_block(&shape, &CARD, &kernel).cause, CAUSE_BLOCK_THREADS);
}

static void a_card_with_nothing_to_opt_in_to_is_not_told_to(void **state)
{
    (void)state;
    struct card_bounds card = CARD;
    struct kernel_bounds kernel = {.static_shared_bytes = 152, .dynamic_shared_bytes = 49000};
    struct shape shape = {.shared_bytes = 49001};
    assert_int_equal(shape_check_shared(&shape, &card, &kernel).cause, CAUSE_SHARED_NOT_OPTED);
    card.opted_shared_bytes = 0;
    struct breach breach = shape_check_shared(&shape, &card, &kernel);
    assert_int_equal(breach.cause, CAUSE_SHARED_SIZE);
    assert_int_equal(breach.largest, 49000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_are_rounded_by_warp_and_by_four_warps),
        PROPERTY(a_block_is_blamed_on_what_holds_it_back, 20000),
        PROPERTY(the_largest_depth_is_allowed_and_one_more_is_not, 5000),
        cmocka_unit_test(a_volume_does_not_wrap),
        cmocka_unit_test(a_card_with_nothing_to_opt_in_to_is_not_told_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

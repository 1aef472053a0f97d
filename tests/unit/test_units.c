#include "base/units.h"
#include "property.h"

/* Near zero or near the top, where sums wrap. */
static uint64_t any_u64(void)
{
    uint64_t distance = (uint64_t)any_magnitude(0, INT64_MAX);
    return one_in(2) ? distance : UINT64_MAX - distance;
}

static void an_excess_is_what_the_minimum_leaves(void)
{
    uint64_t a = any_u64();
    uint64_t b = one_in(10) ? a : any_u64();
    uint64_t difference = 0;
    bool negative = __builtin_sub_overflow(a, b, &difference);
    EXPECT_EQUAL(excess_u64(a, b), negative ? 0 : difference);
    EXPECT_EQUAL(min_u64(a, b) + excess_u64(a, b), a);
}

static void aligning_gives_the_next_multiple_or_saturates(void)
{
    uint64_t unit = UINT64_C(1) << any_between(0, 63);
    uint64_t value = any_u64();
    if (one_in(2))
        value += (uint64_t)any_between(-1, 1) - (value % unit);
    uint64_t multiple = 0;
    bool none = __builtin_mul_overflow((value / unit) + (value % unit != 0), unit, &multiple);
    EXPECT_EQUAL(align_up_u64(value, unit), none ? UINT64_MAX : multiple);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(an_excess_is_what_the_minimum_leaves, 10000),
        PROPERTY(aligning_gives_the_next_multiple_or_saturates, 10000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

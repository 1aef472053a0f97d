/* Seeded property tests. Each case has a seed of its own, which a failure prints. PROPERTY_SEED
 * sets the seed of the first case, to repeat that failure or to try other cases. */
#ifndef TRANCHE_TESTS_PROPERTY_H
#define TRANCHE_TESTS_PROPERTY_H

#include "base/units.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

struct property {
    void (*check_one_case)(void);
    int cases;
};

void property_run(void **state);

/* An entry for a list of cmocka tests. */
// clang-format off
#define PROPERTY(check, cases) {#check, property_run, NULL, NULL, &(struct property){check, cases}}
// clang-format on

/* From `low` to `high` inclusive: evenly, or with each order of magnitude about as likely. */
int64_t any_between(int64_t low, int64_t high);
int64_t any_magnitude(int64_t low, int64_t high);
bool one_in(int64_t count);

void property_expect_between(int64_t value, int64_t low, int64_t high, const char *text,
                             const char *file, int line);

#define EXPECT_BETWEEN(value, low, high) \
    property_expect_between((int64_t)(value), low, high, #value, __FILE__, __LINE__)
#define EXPECT_NEAR(value, right, slack) EXPECT_BETWEEN(value, (right) - (slack), (right) + (slack))
#define EXPECT_EQUAL(value, right) EXPECT_BETWEEN(value, (int64_t)(right), (int64_t)(right))
#define EXPECT(holds) EXPECT_EQUAL((bool)(holds), true)

#endif

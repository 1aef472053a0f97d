/* A state directory of a test's own, and tenants and processes in it. */
#ifndef TRANCHE_TESTS_SCRATCH_H
#define TRANCHE_TESTS_SCRATCH_H

#include "ledger/account.h"
#include "property.h"

#include <sys/types.h>

#define CARD_BYTES (UINT64_C(80) << 30)

extern char scratch_directory[];

int scratch_make(void **state);
int scratch_remove(void **state);

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)

size_t scratch_file_count(void);

/* What one process holds of the tenant called "team". Locks belong to open files, so one test can
 * play several processes. */
struct player {
    struct presence presence;
    struct account account;
};

/* Joins the tenant or makes it with these limits, and uses the GPU of that number. The player lasts
 * until the test ends. */
struct player *scratch_join(struct limits limits, unsigned char gpu);

/* Runs the function in a child, and returns when it has returned there. The child then waits to be
 * killed. */
pid_t scratch_start_child(void (*prepare)(void));
void scratch_kill_child(pid_t child);

/* Valid until the next call. */
const struct tenant_view *scratch_view(const struct ledger *ledger);

#endif

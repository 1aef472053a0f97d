/* What can change while a tenant runs: its limits, and whether it is paused. Each is one word of
 * the record, so a change that is cut short leaves every limit with its old value or its new one.
 */
#ifndef TRANCHE_LEDGER_CONTROL_H
#define TRANCHE_LEDGER_CONTROL_H

#include "ledger/ledger.h"

/* These read only memory, and may be called from any thread. */
struct limits control_limits(const struct ledger *ledger);
uint32_t control_cap_ppm(const struct ledger *ledger); /* 0 for none, and for 100% */
enum run_state control_run_state(const struct ledger *ledger);

/* A number that moves on after every change. */
uint32_t control_changes(const struct ledger *ledger);

/* Sleeps while the number is `seen`. It may return early. */
void control_await_change(const struct ledger *ledger, uint32_t seen, int64_t timeout_ns);

/* The callers of each of these keep out of each other's way. */
void control_set_limits(struct ledger *ledger, const struct limits *limits, uint32_t inherited);
void control_set_run_state(struct ledger *ledger, enum run_state state);

#endif

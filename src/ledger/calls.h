/* What a tenant's record says of its driver calls: how many were saved, how many launches failed,
 * and why the last one did. These are for the whole tenant, on all of its GPUs. */
#ifndef TRANCHE_LEDGER_CALLS_H
#define TRANCHE_LEDGER_CALLS_H

#include "ledger/ledger.h"

/* The change is negative for a call that was counted, and then made after all. */
void ledger_count_saved_calls(const struct ledger *ledger, int change);

/* Counts the failure, and keeps its text unless an older release made the record. A process makes
 * one such call at a time. */
void ledger_note_failed_launch(const struct ledger *ledger, const struct failure_text *text);

/* The latest text that was written whole, in a record that has an annex. Empty if there is none. */
void ledger_read_failure(int fd, struct failure_text *text);

#endif

/* Reading the slots of a record that is not mapped, and so may shrink at any time. */
#ifndef TRANCHE_LEDGER_SLOTS_H
#define TRANCHE_LEDGER_SLOTS_H

#include "ledger/record.h"

/* Gets a copy, in which `gpu` and `process` are within their arrays. */
typedef void (*slot_visitor)(const struct record_slot *slot, void *data);

/* Visits those of the first `slots_used` slots whose owners are alive, and reads no others. Fails
 * with errno set, to 0 if the file was cut short. */
bool slots_visit(int fd, uint32_t slots_used, slot_visitor visit, void *data);

/* The same for those that account for a GPU. */
bool slots_visit_gpus(int fd, uint32_t slots_used, slot_visitor visit, void *data);

#endif

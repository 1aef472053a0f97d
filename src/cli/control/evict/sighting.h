/* Whether a PID from a record or a beacon names that tenant's process here. The record has each PID
 * as the process's own namespace knows it. Both can lie, and can be out of date. */
#ifndef TRANCHE_CLI_CONTROL_EVICT_SIGHTING_H
#define TRANCHE_CLI_CONTROL_EVICT_SIGHTING_H

#include "ledger/ledger.h"

enum sighting {
    SIGHTING_NONE, /* it has ended, or the PID is not its PID here */
    SIGHTING_STOPPED,
    SIGHTING_LIVE
};

enum sighting sighting_of(const struct ledger *ledger, int32_t pid);

#endif

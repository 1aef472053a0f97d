/* The one split of a card's SMs that all tenants take their groups from. Groups of two different
 * splits overlap, so every process and every release must choose the same: of those with two
 * groups or more that cover the most SMs, the finest. */
#ifndef TRANCHE_DRIVER_SPLIT_H
#define TRANCHE_DRIVER_SPLIT_H

#include "base/split.h"
#include "driver/driver.h"

/* These need a bound and started driver, and no context. */

/* Gives no groups where the driver or the card has no green contexts. Nor does it after a
 * failure, since the best of the other splits would not be the neighbours'. */
struct split split_choose(CUdevice ordinal, CUresult *failure);

/* What cuGreenCtxCreate takes to run on those groups. */
CUresult split_describe(CUdevice ordinal, const struct partition *partition,
                        CUdevResourceDesc *description);

#endif

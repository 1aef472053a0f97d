/* A cap on GPU time, as one number: the moment by which everything charged so far is paid for.
 * A moment in the future is debt, and one in the past is savings. */
#ifndef TRANCHE_POLICY_BUDGET_H
#define TRANCHE_POLICY_BUDGET_H

#include "base/units.h"

#include <stdint.h>

/* What a process that has to wait buys at a time. */
#define BUDGET_TURN_NS (10 * MILLISECOND_NS)
/* A turn is spent before it is paid for, so an idle tenant can run for 100 ms without waiting. */
#define BUDGET_SAVINGS_NS ((100 * MILLISECOND_NS) - BUDGET_TURN_NS)

/* The wall time in which a cap earns this much GPU time. */
int64_t budget_wall_ns(int64_t gpu_ns, uint32_t cap_ppm);

/* The new paid-until moment after a charge, or after a refund when `gpu_ns` is negative. */
int64_t budget_charge(int64_t paid_until_ns, int64_t now_ns, int64_t gpu_ns, uint32_t cap_ppm);

/* The paid-until moment with at most this much GPU time saved. */
int64_t budget_trim(int64_t paid_until_ns, int64_t now_ns, int64_t most_saved_ns, uint32_t cap_ppm);

/* The paid-until moment under another cap; 0 stands for none. A debt stays the same GPU time, and
 * savings are dropped, so that the new cap holds from now. */
int64_t budget_convert(int64_t paid_until_ns, int64_t now_ns, uint32_t old_cap_ppm,
                       uint32_t cap_ppm);

#endif

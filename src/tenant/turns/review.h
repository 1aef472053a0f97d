/* One visit to the board: charge what was used, decide what comes next, and tell the others. */
#ifndef TRANCHE_TENANT_TURNS_REVIEW_H
#define TRANCHE_TENANT_TURNS_REVIEW_H

#include "policy/turns/order.h"
#include "tenant/device.h"

/* With no work for this long, a process is idle. A shorter gap is its own way between launches. */
#define REVIEW_IDLE_NS (500 * MICROSECOND_NS)

enum occasion {
    OCCASION_TICK,
    OCCASION_LAUNCH,
    OCCASION_DRAINED, /* no more work is expected soon */
    OCCASION_ENDING
};

struct review {
    struct decision decision;
    int64_t now_ns;
    int64_t left_ns, late_ns; /* see backlog.h */
    uint32_t bell;
};

/* The caller holds meter_lock. */
struct review review_turn(struct device *device, enum occasion occasion);

#endif

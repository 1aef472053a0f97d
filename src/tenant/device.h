/* A GPU that this process uses, with its accounts in our tenant and in those above it. */
#ifndef TRANCHE_TENANT_DEVICE_H
#define TRANCHE_TENANT_DEVICE_H

#include "driver/driver.h"
#include "ledger/account.h"
#include "policy/reading.h"
#include "tenant/purse.h"
#include "tenant/turns/turn.h"

enum {
    MOST_DEVICES = 64
};

/* Never freed. */
struct device {
    CUdevice ordinal;
    struct gpu_uuid uuid;
    uint64_t resident_threads; /* the most that it runs at once, each with a stack */
    int levels;
    struct account accounts[LEDGER_MOST_LEVELS];
    struct purse purse;
    struct turn turn;

    /* Under meter_lock. */
    struct corrections corrections;
    int64_t progressed_ns; /* when work was last seen to finish */
    struct overlap overlap;

    /* Worked out at each settling, for the gate. */
    atomic_int streams_abreast;
    atomic_int unmeasured; /* the sum of the lanes', leaving out those that are overdue */
};

/* Opens it on first use. NULL, with the cause logged once, when it cannot be accounted for. */
struct device *device_get(CUdevice ordinal);

/* NULL when it was never opened. */
struct device *device_peek(CUdevice ordinal);

/* The answer to a call that needs a device which cannot be accounted for: an error under limits,
 * and else CUDA_SUCCESS, to let the call through. */
CUresult device_refusal(void);

/* Of a MIG instance, its own. */
CUresult device_uuid(CUdevice ordinal, struct gpu_uuid *uuid);

/* The device of a context, current or not. */
CUresult device_of_context(CUcontext context, CUdevice *ordinal);

/* Adds work to every level's GPU time, and returns what our own tenant was billed. */
int64_t device_bill(struct device *device, struct interval work, int64_t now_ns);

/* Whether the driver says that there is no such device, so that a call on it is its to answer. */
bool device_is_absent(CUdevice ordinal);

#endif

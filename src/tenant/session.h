/* This process's membership of a tenant, from cuInit on. */
#ifndef TRANCHE_TENANT_SESSION_H
#define TRANCHE_TENANT_SESSION_H

#include "base/format.h"
#include "base/lock.h"
#include "driver/driver.h"
#include "ledger/control.h"
#include "ledger/presence.h"

#include <pthread.h>
#include <stdatomic.h>

/* The preloaded library is there from the start, so its variables can be in static TLS. */
#define STATIC_TLS _Thread_local __attribute__((tls_model("initial-exec")))

enum session_state {
    SESSION_NEW,
    SESSION_JOINED, /* it holds the leases, and the driver has not started yet */
    SESSION_ATTACHED,
    SESSION_UNMETERED, /* it cannot keep accounts, and no limit was asked for */
    SESSION_REFUSED,
    SESSION_FORKED /* a child of an attached process, in which the driver refuses all work */
};

struct session {
    atomic_int state;
    struct lock lock; /* guards changes of state, the presences and the memory book */

    /* Some GPU has such a limit of its own. Never cleared. */
    atomic_bool card_has_quota;
    atomic_bool card_has_cap;

    /* Constant once attached. */
    int levels;                  /* our tenant, those that it is nested in, and then any ceiling */
    int tenant_levels;           /* without the ceiling */
    bool in_share;               /* the last of those is a share */
    struct short_text share_gpu; /* the only one that the share may use; empty for any */
    struct presence presences[LEDGER_MOST_LEVELS];
    bool launches_block; /* CUDA_LAUNCH_BLOCKING */
    bool elides;         /* TRANCHE_ELIDE */
    bool concurrent;     /* at any level; the process is then a client of an MPS server */
    uint32_t uid;        /* whose tenants they are */
};

extern struct session session;

static inline bool session_attached(void)
{
    return atomic_load_explicit(&session.state, memory_order_acquire) == SESSION_ATTACHED;
}

/* The limits can change at any moment, so these read the records. All but the first go over every
 * level. */
static inline struct limits session_limits(int level)
{
    return control_limits(&session.presences[level].ledger);
}
bool session_is_limited(void);
bool session_has_quota(void);
bool session_has_cap(void);
enum run_state session_run_state(void); /* the highest */

/* Sleeps while any level is paused, for at most this long. Returns whether one still is. */
bool session_await_resume(int64_t timeout_ns);

/* Says so, once, if a cleaner has removed one of the records. */
void session_check_records(void);

CUresult session_init(cuInit_fn real, unsigned flags);

/* For a call that arrives while we are not attached: attaches if the driver was started by a route
 * that we did not see. Returns an error when the call must be refused. */
CUresult session_catch_up(void);

#endif

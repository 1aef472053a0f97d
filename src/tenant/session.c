#include "tenant/session.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "config/config.h"
#include "tenant/hami/cache.h"
#include "tenant/hami/container.h"
#include "tenant/helper.h"
#include "tenant/identity.h"
#include "tenant/levels.h"
#include "tenant/linger.h"
#include "tenant/mps.h"
#include "tenant/partition/grant.h"
#include "tenant/turns/turn.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERRANDS_PATIENCE_NS (300 * MILLISECOND_NS)

struct session session;

static CUresult refusal; /* set before the state becomes SESSION_REFUSED */

bool session_is_limited(void)
{
    bool limited = false;
    for (int level = 0; level < session.levels; level++) {
        struct limits limits = session_limits(level);
        limited |= limits_any(&limits);
    }
    return limited;
}

bool session_has_quota(void)
{
    bool has_quota = atomic_load_explicit(&session.card_has_quota, memory_order_relaxed);
    for (int level = 0; level < session.levels; level++) {
        struct limits limits = session_limits(level);
        has_quota |= limits_have_quota(&limits);
    }
    return has_quota;
}

bool session_has_cap(void)
{
    bool has_cap = atomic_load_explicit(&session.card_has_cap, memory_order_relaxed);
    for (int level = 0; level < session.levels; level++)
        has_cap |= control_cap_ppm(&session.presences[level].ledger) != 0;
    return has_cap;
}

enum run_state session_run_state(void)
{
    enum run_state highest = RUN_RUNNING;
    for (int level = 0; level < session.levels; level++) {
        enum run_state state = control_run_state(&session.presences[level].ledger);
        highest = state > highest ? state : highest;
    }
    return highest;
}

bool session_await_resume(int64_t timeout_ns)
{
    for (int level = 0; level < session.levels; level++) {
        const struct ledger *ledger = &session.presences[level].ledger;
        uint32_t changes = control_changes(ledger);
        if (control_run_state(ledger) != RUN_RUNNING) {
            control_await_change(ledger, changes, timeout_ns);
            break;
        }
    }
    return session_run_state() != RUN_RUNNING;
}

void session_check_records(void)
{
    for (int level = 0; level < session.levels; level++)
        ledger_warn_if_removed(&session.presences[level].ledger);
}

static void give_up(const struct error *error, CUresult result, bool limited)
{
    if (limited) {
        log_line(LOG_ERROR, "%s", error->text);
        refusal = result;
    } else {
        log_line(LOG_WARN, "%s. No limit is set, so this program runs on unmetered", error->text);
    }
    atomic_store(&session.state, limited ? SESSION_REFUSED : SESSION_UNMETERED);
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    session.lock = (struct lock){0};
    if (session_attached()) {
        for (int level = 0; level < session.levels; level++)
            presence_abandon(&session.presences[level]);
        turns_abandon();
        atomic_store(&session.state, SESSION_FORKED);
    }
    errno = saved_errno;
}

static void at_exit(void)
{
    if (!session_attached())
        return;
    helper_finish();
    thread_await_errands(ERRANDS_PATIENCE_NS);
}

static void join(void)
{
    static struct site site; /* too large for a stack that the program may have made small */
    struct config config;
    struct error error;
    clock_forget_offset();
    if (identity_is_mps_server()) {
        atomic_store(&session.state, SESSION_UNMETERED);
        return;
    }
    if (!config_from_environment(&config, &error)) {
        give_up(&error, CUDA_ERROR_INVALID_VALUE, true);
        return;
    }
    log_set_level(config.log_level);
    if (!site_read(&site, geteuid(), &error)) {
        give_up(&error, CUDA_ERROR_INVALID_VALUE, true);
        return;
    }
    container_adopt(&site, config.state_dir);
    /* A named tenant may have limits on record that we cannot see yet. */
    bool limited = limits_any(&config.limits) || config.name[0] || site_binds(&site);
    if (!limited)
        container_warn_of_lost_variables();

    const char *missing = driver_missing();
    if (missing) {
        fail(&error, "the CUDA driver lacks %s; Tranche needs one for CUDA 11.3 or newer", missing);
        give_up(&error, CUDA_ERROR_NOT_SUPPORTED, limited);
        return;
    }

    if (!levels_open(&config, &site, &error)) {
        site_mend_advice(&site, &error);
        give_up(&error, CUDA_ERROR_OPERATING_SYSTEM, limited);
        return;
    }

    session.uid = geteuid();
    session.elides = !config.sends_every_set;
    session.share_gpu = site.share.gpu;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    session.launches_block = blocking && blocking[0] && strcmp(blocking, "0") != 0;
    atomic_store(&session.state, SESSION_JOINED);
}

static void attach(void)
{
    struct error error;
    if (session.concurrent &&
        !mps_check_joined(ledger_spec(&session.presences[0].ledger).name, &error)) {
        give_up(&error, CUDA_ERROR_MPS_CONNECTION_FAILED, true);
        return;
    }
    if (!grant_prepare(&error)) {
        give_up(&error, CUDA_ERROR_NOT_SUPPORTED, true);
        return;
    }
    for (int level = 0; level < session.levels; level++) {
        if (!presence_enter(&session.presences[level], &error)) {
            give_up(&error, CUDA_ERROR_OPERATING_SYSTEM, session_is_limited());
            return;
        }
    }
    /* Registered after the driver's own handlers, so it runs while the driver is still whole. */
    (void)atexit(at_exit);
    if (session.concurrent)
        linger_at_end();
    log_line(LOG_INFO, "attached to tenant '%s'", ledger_spec(&session.presences[0].ledger).name);
    atomic_store(&session.state, SESSION_ATTACHED);
    if (cache_is_wanted())
        helper_wake();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* Takes one step if the session is in the state that the step starts from. */
static CUresult advance(enum session_state from, void (*step)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_once(&once, watch_forks);
    lock_take(&session.lock);
    if (atomic_load(&session.state) == (int)from)
        step();
    lock_release(&session.lock);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return atomic_load(&session.state) == SESSION_REFUSED ? refusal : CUDA_SUCCESS;
}

static CUresult advance_to_attached(void)
{
    if (atomic_load(&session.state) == SESSION_JOINED)
        container_find_cards();
    return advance(SESSION_JOINED, attach);
}

/* Joining comes first, so that a refusal leaves the driver unstarted and every other call fails by
 * itself. The lock is not held across the driver's start, in which profilers call back into us. */
CUresult session_init(cuInit_fn real, unsigned flags)
{
    if (session_attached())
        return real(flags);
    CUresult result = advance(SESSION_NEW, join);
    if (result == CUDA_SUCCESS)
        result = real(flags);
    return result == CUDA_SUCCESS ? advance_to_attached() : result;
}

CUresult session_catch_up(void)
{
    int state = atomic_load(&session.state);
    CUcontext current = NULL;
    if (state == SESSION_UNMETERED || state == SESSION_FORKED || !driver.cuCtxGetCurrent ||
        driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS)
        return CUDA_SUCCESS;
    advance(SESSION_NEW, join);
    return advance_to_attached();
}

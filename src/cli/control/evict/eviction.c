#include "cli/control/evict/eviction.h"

#include "base/clock.h"
#include "cli/admission/growth.h"
#include "cli/control/evict/cards.h"
#include "cli/control/evict/moves.h"
#include "cli/control/evict/progress.h"
#include "cli/sentence.h"
#include "config/text.h"
#include "ledger/control.h"

/* A paused process still settles its bills, gives up its turn, and lets through a launch that its
 * running kernels wait for. One that is being evicted stays out of the driver. */
#define DRAIN_NS (100 * MILLISECOND_NS)

#define WAYS_ON "'tranche resume' or 'tranche pause --evict' takes it from there"

static enum run_state state_of(const struct job *job)
{
    return control_run_state(&job->target->ledger);
}

static void set_state(const struct job *job, enum run_state state)
{
    control_set_run_state(&job->target->ledger, state);
}

static bool refuse(const struct job *job, const char *verb, const struct error *cause,
                   struct error *error)
{
    return fail(error, "cannot %s tenant %s: %s", verb,
                quote(ledger_spec(&job->target->ledger).name).text, cause->text);
}

static void roll_back(struct job *job, enum run_state before, const struct error *cause,
                      struct error *error)
{
    struct error second;
    if (job_list(job, JOB_TO_BRING_BACK, &second) && moves_restore(job, false, &second) &&
        moves_unlock(job, &second)) {
        set_state(job, before == RUN_RUNNING ? RUN_RUNNING : RUN_PAUSED);
        sentence_add(error, ". It is %s, with its memory on the GPU",
                     before == RUN_RUNNING ? "running again" : "paused");
    } else if (strcmp(second.text, cause->text) == 0) {
        sentence_add(error, ". It stays paused, and " WAYS_ON);
    } else {
        sentence_add(error, ". It stays paused, because %s; " WAYS_ON, second.text);
    }
}

static bool go(struct job *job, struct error *error)
{
    struct error cause;
    enum run_state before = state_of(job);
    if (!moves_check_out(job, &cause) || !progress_may_go_on(&cause))
        return refuse(job, "evict", &cause, error);
    if (before == RUN_RUNNING && job->count) {
        set_state(job, RUN_PAUSED);
        clock_sleep_ns(DRAIN_NS);
    }
    set_state(job, RUN_EVICTING);
    if (moves_out(job, &cause)) {
        set_state(job, RUN_EVICTED);
        return true;
    }
    refuse(job, "evict", &cause, error);
    roll_back(job, before, &cause, error);
    return false;
}

static bool claim_room(struct job *job, bool oversubscribes, struct error *error)
{
    struct growth growth = {0};
    struct command_lock lock = {0};
    struct error cause;
    if (oversubscribes) {
        set_state(job, RUN_RESTORING);
        return true;
    }
    target_become_owner(job->target);
    bool won = target_lock_family(job->target, &lock, &cause) &&
               growth_claim_return(&growth, job->target, &cause);
    if (won) {
        set_state(job, RUN_RESTORING);
        growth_release(&growth);
    }
    command_lock_release(&lock);
    target_become_caller(job->target);
    return won || fail(error, "%s. It stays evicted%s", cause.text,
                       growth.short_bytes || growth.short_ppm
                           ? "; resume it when there is room, or now with --oversubscribe"
                           : "");
}

static void say_how_left(const struct job *job, struct error *error)
{
    sentence_add(error, state_of(job) == RUN_EVICTED ? ". It stays evicted"
                                                     : ". It stays paused, and " WAYS_ON);
}

/* Half a job on the card is of no use to anybody. After a signal, nothing more is moved. */
static void give_room_back(struct job *job)
{
    struct error ignored; /* the first cause is the one to tell */
    if (moves_out(job, &ignored))
        set_state(job, RUN_EVICTED);
}

static bool come_back(struct job *job, bool oversubscribes, struct error *error)
{
    struct error cause;
    bool was_evicted = state_of(job) == RUN_EVICTED;
    bool ready = job_list(job, JOB_TO_BRING_BACK, &cause) && job_check_whole(job, &cause) &&
                 cards_check_room(job, &cause) && progress_may_go_on(&cause);
    if (ready && !claim_room(job, oversubscribes || !was_evicted, error))
        return false;
    bool restored = ready && moves_restore(job, true, &cause);
    if (restored && moves_unlock(job, &cause)) {
        set_state(job, RUN_RUNNING);
        return true;
    }
    if (ready && !restored && was_evicted)
        give_room_back(job);
    refuse(job, "resume", &cause, error);
    say_how_left(job, error);
    return false;
}

static bool finish(struct job *job, bool done, struct short_text *moved)
{
    progress_clear();
    *moved = job_describe(job);
    job_close(job);
    return done;
}

bool eviction_go(struct target *target, struct short_text *moved, struct error *error)
{
    struct job *job = progress_begin(error) ? job_open(target, error) : NULL;
    return job && finish(job, go(job, error), moved);
}

bool eviction_return(struct target *target, bool oversubscribes, struct short_text *moved,
                     struct error *error)
{
    struct job *job = progress_begin(error) ? job_open(target, error) : NULL;
    return job && finish(job, come_back(job, oversubscribes, error), moved);
}

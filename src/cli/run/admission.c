#include "cli/run/admission.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/admission/claim.h"
#include "cli/admission/gauge.h"
#include "cli/admission/interrupt.h"
#include "cli/admission/shortage.h"
#include "cli/run/container.h"
#include "cli/run/headroom.h"
#include "cli/run/namesake.h"
#include "cli/run/sms.h"
#include "report/overbooking.h"

#include <string.h>
#include <unistd.h>

enum {
    MOST_FAILED_READINGS = 20
};

struct admission {
    struct tenancy *tenancy;
    const struct request *request;
    struct gpu_choice *gpus;
    struct survey survey;
    struct gauge gauge;
    int failed_readings;
    struct sources sources;
    struct splits splits;
    const char *sms_source;    /* as in `sources`, but also when a tenant around it holds the SMs */
    struct error over_ceiling; /* empty unless that stopped the last attempt */
};

/* A promise on a card that cannot be told or measured is still enforced, but not admitted. */
static bool check_blind_spots(const struct admission *admission, struct error *error)
{
    const struct gpu_choice *gpus = admission->gpus;
    const struct sources *sources = &admission->sources;
    struct error cause = gpus->doubt;
    if (!gpus->automatic && admission->survey.ticket.body.card_count < gpus->count)
        fail(&cause, "NVML does not give the GPU's memory");
    if (!cause.text[0] || admission->request->oversubscribe ||
        !(sources->quota || sources->guarantee || sources->sms))
        return true;
    if (admission->request->wait)
        return fail(error, "--wait cannot tell when there is room: %s", cause.text);
    const char *other = sources->guarantee ? "guarantee" : "limit on SMs";
    if (!gpus->no_driver || nvml_is_loaded())
        log_line(LOG_WARN, "warning: the %s is not checked against other tenants': %s",
                 sources->quota ? "quota" : other, cause.text);
    return true;
}

static bool has_headroom(struct admission *admission)
{
    admission->over_ceiling.text[0] = '\0';
    return headroom_check_promises(admission->request, admission->tenancy,
                                   &admission->survey.ticket, admission->gpus,
                                   &admission->over_ceiling);
}

/* The ticket's next renewal gives back what it was granted. */
static enum claim_result step_back(struct admission *admission, enum claim_result result)
{
    struct ticket_body *body = &admission->survey.ticket.body;
    body->stage = admission->request->wait ? TICKET_WAITING : TICKET_IDLE;
    body->claimed = 0;
    tenancy_step_out(admission->tenancy, admission->request);
    return result;
}

static bool enter_tenant(struct admission *admission, struct error *error)
{
    struct survey *survey = &admission->survey;
    struct terms terms = request_terms(admission->request, NULL);
    if (!tenancy_enter(admission->tenancy, admission->request, admission->gpus, error)) {
        const struct card *card = admission->tenancy->too_small;
        struct error ignored;
        if (card && survey_take(survey, &ignored))
            shortage_add_room(survey, card, error);
        return false;
    }
    const struct ledger *own = &admission->tenancy->own;
    const struct ledger *promisee = tenancy_promisee(admission->tenancy);
    const struct ledger *guarantor = tenancy_guarantor(admission->tenancy);
    const struct ledger *sms_holder = tenancy_sms_holder(admission->tenancy);
    bool has_own_sms = own->created && !(ledger_spec(own).inherited & INHERITED_SMS);
    admission->sms_source = has_own_sms ? terms.sources[LIMIT_SMS] : NULL;
    if (!sms_check(&admission->splits, admission->tenancy, admission->sms_source, admission->gpus,
                   error))
        return false;
    admission->sources =
        (struct sources){promisee == own && own->created ? terms.sources[LIMIT_MEMORY] : NULL,
                         guarantor == own && own->created ? terms.sources[LIMIT_GUARANTEE] : NULL,
                         sms_holder == own ? admission->sms_source : NULL};
    has_headroom(admission);
    struct tenant_spec specs[] = {ledger_spec(promisee), ledger_spec(guarantor),
                                  ledger_spec(sms_holder)};
    survey_aim(survey, &specs[0], &specs[1]);
    survey_aim_sms(survey, &specs[2], admission->splits.of);
    return true;
}

static bool needs_room(const struct admission *admission)
{
    const struct survey *survey = &admission->survey;
    if (survey->ticket.body.card_count == 0)
        return false;
    /* The scheduler has admitted the container, and may have overbooked the card on purpose. */
    struct limits own = ledger_spec(&admission->tenancy->own).limits;
    bool is_admitted = admission->request->site.share_is_hami && !limits_have_sms(&own);
    return admission->gpus->automatic ||
           (!survey->oversubscribes && !is_admitted &&
            tenancy_adds_promises(admission->tenancy, admission->gpus));
}

/* The tenant exists first and then gains its cards, so making, joining and nesting are one case. */
static enum claim_result attempt(struct admission *admission, struct error *error)
{
    struct survey *survey = &admission->survey;
    struct gpu_choice *gpus = admission->gpus;
    if (!enter_tenant(admission, error))
        return CLAIM_FAILED;
    if (admission->over_ceiling.text[0])
        return step_back(admission, CLAIM_NO_ROOM);

    uint64_t cards = 0;
    enum claim_result result =
        needs_room(admission) ? claim_room(survey, &cards, error) : CLAIM_WON;
    if (result != CLAIM_WON)
        return step_back(admission, result);
    if (!check_blind_spots(admission, error))
        return CLAIM_FAILED;
    if (gpus->automatic && !cards) {
        fail(error,
             "--gpu auto: no visible GPU has a UUID that Tranche can read; name one instead");
        return CLAIM_FAILED;
    }
    if (gpus->automatic) {
        gpus->cards[0] = survey->candidates[__builtin_ctzll(cards)];
        gpus->count = 1;
    }
    /* Of the user's runs that race, at least one sees the other's grant now. */
    if (!has_headroom(admission))
        return step_back(admission, CLAIM_NO_ROOM);
    bool entered = tenancy_add_gpus(admission->tenancy, gpus, error) &&
                   sms_take(&admission->splits, admission->tenancy, admission->sms_source,
                            survey->oversubscribes, gpus, error);
    if (entered)
        container_limit_gpus(admission->tenancy, admission->request, gpus);
    return entered ? CLAIM_WON : CLAIM_FAILED;
}

/* A waiter that was stopped until its ticket lapsed goes to the back of the queue. One that was
 * only slow does not. */
static bool renew(struct survey *survey, int64_t life_ns, struct error *error)
{
    struct ticket_body *body = &survey->ticket.body;
    int64_t now_ns = clock_now_ns();
    if (interrupt_was_continued() && now_ns > body->lapses_ns)
        body->arrived_ns = now_ns;
    return ticket_post(&survey->ticket, survey->directory, life_ns, error);
}

static bool measure(struct admission *admission, struct error *error)
{
    struct survey *survey = &admission->survey;
    struct card_list reading;
    struct error cause;
    if (!admission->gauge.started && !renew(survey, TICKET_LONGEST_LIFE_NS, error))
        return false;
    admission->failed_readings =
        gauge_read(&admission->gauge, &reading, &cause) ? 0 : admission->failed_readings + 1;
    if (admission->failed_readings > MOST_FAILED_READINGS)
        return fail(error, "cannot wait for room any longer: %s", cause.text);
    if (!renew(survey, TICKET_LIFE_NS, error) || !survey_take(survey, error))
        return false;
    survey_measure(survey, &reading);
    return true;
}

/* Sleeps, and looks again. NVML is asked only when the records leave room. */
static bool look_again(struct admission *admission, struct error *error)
{
    struct survey *survey = &admission->survey;
    clock_sleep_ns(SURVEY_POLL_NS);
    if (!renew(survey, TICKET_LIFE_NS, error) || !survey_take(survey, error))
        return false;
    if (survey_fits_on_paper(survey))
        return measure(admission, error);
    gauge_rest(&admission->gauge);
    return true;
}

static void announce(const struct admission *admission)
{
    const char *over_ceiling = admission->over_ceiling.text;
    if (over_ceiling[0])
        log_line(LOG_WARN, "waiting for your other tenants to end: %s", over_ceiling);
    else
        shortage_announce(&admission->survey);
}

static bool admit(struct admission *admission, struct error *error)
{
    struct survey *survey = &admission->survey;
    bool announced = false;
    uint32_t seen = 0;
    for (int polls = 0;; polls += polls < SURVEY_SETTLING_POLLS) {
        /* A change to the tenant or to one around it can change what we ask for. */
        uint32_t changes = tenancy_changes(admission->tenancy, admission->request);
        if (polls == 0 || changes != seen || survey_place(survey, RIVALS_QUEUE).fits) {
            seen = changes;
            interrupt_defer();
            enum claim_result result = attempt(admission, error);
            if (result == CLAIM_WON || result == CLAIM_FAILED)
                return result == CLAIM_WON;
            if (result == CLAIM_CONTESTED && !survey->queues)
                return fail(error, CLAIM_CONTESTED_TEXT ", or use --wait");
            interrupt_allow();
        }
        const char *over_ceiling = admission->over_ceiling.text;
        if (!survey->queues && over_ceiling[0])
            return fail(error, "%s; ask for less, or use --wait to queue", over_ceiling);
        if (!survey->queues && (polls == SURVEY_SETTLING_POLLS || !survey_fits_on_paper(survey)))
            return shortage_refuse(survey, admission->sources, error);
        if (survey->queues && !announced)
            announce(admission);
        announced = true;
        if (!look_again(admission, error))
            return false;
    }
}

static void warn(const struct tenancy *tenancy, const struct request *request)
{
    struct tenant_spec spec = ledger_spec(&tenancy->own);
    tenancy_warn_of_pause(tenancy);
    if (spec.parent[0] && !(spec.inherited & INHERITED_GUARANTEE))
        overbooking_warn_around(request->state_dir, spec.parent);
}

bool admission_enter(struct tenancy *tenancy, const struct request *request,
                     struct gpu_choice *gpus, struct error *error)
{
    struct limits limits = tenancy_new_limits(tenancy, request);
    if (!namesake_check(request, &limits, error))
        return false;
    struct admission admission = {
        .tenancy = tenancy,
        .request = request,
        .gpus = gpus,
        .survey = {.gpus = gpus,
                   .directory = request->state_dir,
                   .queues = request->wait,
                   .oversubscribes = request->oversubscribe,
                   .ticket.body = {.stage = request->wait ? TICKET_WAITING : TICKET_IDLE,
                                   .pid = getpid(),
                                   .arrived_ns = clock_now_ns()}},
    };
    if (!sms_learn(&admission.splits, tenancy, request, gpus, error))
        return false;
    interrupt_watch(&admission.survey.ticket);
    bool admitted = admit(&admission, error);
    ticket_withdraw(&admission.survey.ticket);
    if (admitted)
        warn(tenancy, request);
    else
        tenancy_leave(tenancy);
    interrupt_unwatch();
    gauge_rest(&admission.gauge);
    census_free(&admission.survey.census);
    return admitted;
}

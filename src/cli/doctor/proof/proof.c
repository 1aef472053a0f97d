#include "cli/doctor/proof/proof.h"

#include "base/clock.h"
#include "driver/cuda_types.h"

#include <stdarg.h>
#include <stdio.h>

#define ORDER_PATIENCE_NS (6 * SECOND_NS)
#define LOOK_PATIENCE_NS (2 * SECOND_NS)
#define LEAST_TIME_NS (2 * SECOND_NS)

/* A context is all that a load with no quota takes. Where even that is promised to others, it is
 * borrowed only while they are far from needing it. */
#define CONTEXT_ROOM_BYTES (1024 * MIB_BYTES)
#define AMPLE_FREE_BYTES (4 * CONTEXT_ROOM_BYTES)

enum {
    /* As in exclusive compute mode, beside another process. */
    DEVICE_UNAVAILABLE = 46
};

void proof_decide(struct proof *proof, enum verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(proof->detail.text, sizeof proof->detail.text, format, arguments);
    va_end(arguments);
    proof->verdict = verdict;
}

bool proof_start(const struct checkup *checkup, struct proof *proof, struct trial *trial,
                 const char *limit)
{
    trial_start(trial, limit ? checkup->state.path : NULL, limit);
    trial_order(trial, (struct order){.kind = ORDER_GREET});
    if (trial_await(trial, workers_deadline_ns(ORDER_PATIENCE_NS)))
        return true;
    proof_decide(proof, VERDICT_SKIPPED, "the load did not start: %s", trial->answer.error.text);
    return false;
}

/* Tells a GPU that nobody can use now from a limit that breaks the load. */
static bool load_starts_bare(void)
{
    struct trial control;
    int64_t deadline_ns = workers_deadline_ns(ORDER_PATIENCE_NS);
    trial_start(&control, NULL, NULL);
    bool starts = true;
    for (enum order_kind kind = ORDER_GREET; starts && kind <= ORDER_PREPARE; kind++) {
        trial_order(&control, (struct order){.kind = kind});
        starts = trial_await(&control, deadline_ns);
    }
    trial_end(&control);
    return starts;
}

bool proof_await(struct proof *proof, struct trial *trial)
{
    if (trial_await(trial, workers_deadline_ns(ORDER_PATIENCE_NS)))
        return true;
    const struct answer *answer = &trial->answer;
    if (trial->hearing == HEARD_NOTHING)
        proof_decide(proof, VERDICT_UNSURE,
                     "the load did not finish in time: the GPU is very busy, or the driver hangs");
    else if (!trial->state_dir || answer->result == CUDA_ERROR_OUT_OF_MEMORY ||
             answer->result == DEVICE_UNAVAILABLE || !load_starts_bare())
        proof_decide(proof, VERDICT_SKIPPED, "the load cannot run on this GPU now: %s",
                     answer->error.text);
    else
        proof_decide(proof, VERDICT_FAILS, "the load broke under this limit: %s",
                     answer->error.text);
    return false;
}

bool proof_order(struct proof *proof, struct trial *trial, struct order order)
{
    trial_order(trial, order);
    return proof_await(proof, trial);
}

bool proof_prepare(struct proof *proof, struct trial *trial)
{
    return proof_order(proof, trial, (struct order){.kind = ORDER_INIT}) &&
           proof_order(proof, trial, (struct order){.kind = ORDER_PREPARE});
}

struct target_sight proof_look(struct checkup *checkup, pid_t pid)
{
    static struct sighting sighting;
    const struct card *target = checkup->target->card;
    if (target)
        observer_look(&checkup->observer, pid, workers_deadline_ns(LOOK_PATIENCE_NS), &sighting);
    for (size_t i = 0; target && i < sighting.cards.count; i++) {
        const struct card *card = &sighting.cards.cards[i];
        if (strcmp(card->uuid, target->uuid) == 0)
            return (struct target_sight){sighting.of[i],
                                         known_if(card->total_bytes != 0, card->used_bytes)};
    }
    return (struct target_sight){0};
}

static bool lacks_room(struct checkup *checkup)
{
    struct target_sight now = proof_look(checkup, 0);
    return now.card.left_bytes.known && now.card.left_bytes.value < CONTEXT_ROOM_BYTES &&
           excess_u64(gpu_total_bytes(checkup->target), now.used_bytes.value) < AMPLE_FREE_BYTES;
}

/* With a system-wide preload, the load that the cap is compared with would be slowed too. */
static bool lacks_bare_run(const struct checkup *checkup)
{
    const struct site *site = &checkup->site;
    struct limits defaults = site_defaults(site, &(struct limits){0});
    bool is_capped = site->share.limits.compute_ppm || site_ceilings(site)->limits.compute_ppm ||
                     defaults.compute_ppm;
    return (is_capped && checkup->preloaded_everywhere) || limits_have_sms(&defaults);
}

/* A library that is there and does nothing is no obstacle: the proofs are to show that. */
static const char *obstacle(struct checkup *checkup, enum proof_id id)
{
    if (!checkup->proofs[id].wanted)
        return "left out by --prove";
    if (!checkup->target || checkup->parts[PART_DRIVER].health == HEALTH_PROBLEM)
        return "it needs a working driver and a GPU";
    if (checkup->parts[PART_NVML].health == HEALTH_PROBLEM)
        return "no tenant can start while NVML hangs";
    if (checkup->parts[PART_FILES].health == HEALTH_PROBLEM)
        return "no tenant can start until the limits files are mended";
    if (id == PROOF_CAP && lacks_bare_run(checkup))
        return "it needs an unlimited run to compare with, and the limits files allow you none";
    if (checkup->parts[PART_STATE].health == HEALTH_PROBLEM)
        return "it needs a state directory";
    if (!checkup->preload.library.path[0])
        return "it needs Tranche's library";
    if (workers_deadline_ns(2 * LEAST_TIME_NS) - clock_now_ns() < LEAST_TIME_NS)
        return "the driver was so slow that no time is left; try this limit alone, with --prove";
    if (lacks_room(checkup))
        return "the GPU's memory is in use or promised to others; try later, or another GPU";
    return NULL;
}

void proof_run(struct checkup *checkup, enum proof_id id)
{
    static void (*const provers[PROOF_COUNT])(struct checkup *, struct proof *) = {
        [PROOF_CAP] = prove_cap, [PROOF_QUOTA] = prove_quota, [PROOF_PARTITION] = prove_partition};
    const char *reason = obstacle(checkup, id);
    if (reason)
        proof_decide(&checkup->proofs[id], VERDICT_SKIPPED, "%s", reason);
    else
        provers[id](checkup, &checkup->proofs[id]);

    struct proof *proof = &checkup->proofs[id];
    if (proof->verdict == VERDICT_FAILS && proof->got.known &&
        proof->got.value < proof->asked.value &&
        (checkup->site.has_share || site_has_ceiling(&checkup->site)))
        proof_decide(proof, VERDICT_UNSURE,
                     "the load got less, and other tenants may have used up your share or ceiling");
}

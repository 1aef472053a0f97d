#include "cli/doctor/machine/machine.h"

#include "cli/admission/gpus.h"
#include "config/text.h"
#include "driver/nvml_uuid.h"

#include <stdlib.h>

/* Without persistence mode, the driver takes a second or so to start each card. */
#define START_PATIENCE_NS (9 * SECOND_NS)

struct driver_reply {
    struct driver_facts facts;
    struct error failure;
};

/* facts_read would wait for longer than the doctor may take. */
static void ask_driver(const void *data)
{
    static struct driver_reply reply;
    (void)data;
    facts_read(&reply.facts, &reply.failure);
    worker_reply(&reply, sizeof reply);
}

static void hear_driver(struct checkup *checkup, struct worker *worker, int64_t deadline_ns)
{
    struct driver_reply reply;
    enum hearing hearing = worker_hear(worker, &reply, sizeof reply, deadline_ns, &reply.failure);
    worker_stop(worker);
    checkup->driver = reply.facts;
    driver_judge(checkup, &reply.failure, hearing == HEARD_NOTHING);
    coverage_judge(checkup);
}

static void list_gpus(struct checkup *checkup)
{
    const struct sighting *sighting = &checkup->sighting;
    for (size_t i = 0; i < sighting->cards.count; i++) {
        struct gpu *gpu = &checkup->gpus[checkup->gpu_count++];
        bool is_instance = false;
        *gpu = (struct gpu){.card = &sighting->cards.cards[i], .sight = &sighting->of[i]};
        nvml_uuid_parse(gpu->card->uuid, gpu->uuid.bytes, &is_instance);
    }
    for (size_t i = 0; i < checkup->driver.count; i++) {
        struct gpu_uuid uuid;
        memcpy(uuid.bytes, checkup->driver.cards[i].uuid, sizeof uuid.bytes);
        size_t at = 0;
        while (at < checkup->gpu_count && !gpu_uuid_equal(&checkup->gpus[at].uuid, &uuid))
            at++;
        checkup->gpu_count += at == checkup->gpu_count;
        checkup->gpus[at].facts = &checkup->driver.cards[i];
        checkup->gpus[at].uuid = uuid;
    }
}

static bool is_quieter(const struct card_sight *a, const struct card_sight *b)
{
    if (!a->processes.value != !b->processes.value)
        return !a->processes.value;
    if (a->processes.value && a->busy_percent.value != b->busy_percent.value)
        return a->busy_percent.value < b->busy_percent.value;
    return a->left_bytes.value > b->left_bytes.value;
}

/* Of those that both NVML and CUDA show, or else CUDA's first, which needs no name. */
static const struct gpu *choose_target(const struct checkup *checkup)
{
    const struct gpu *best = NULL;
    const struct gpu *first = NULL;
    for (size_t i = 0; i < checkup->gpu_count; i++) {
        const struct gpu *gpu = &checkup->gpus[i];
        if (gpu->facts == &checkup->driver.cards[0])
            first = gpu;
        if (gpu->facts && gpu->card && (!best || is_quieter(gpu->sight, best->sight)))
            best = gpu;
    }
    return best ? best : first;
}

static bool show_only(const char *uuid, struct error *error)
{
    return setenv(VARIABLE_VISIBLE, uuid, 1) == 0 ||
           fail(error, "cannot set " VARIABLE_VISIBLE ": %m");
}

/* An NVML that hangs is a finding, and no fault in the flag. */
static bool apply_flag(struct checkup *checkup, const char *gpu, int64_t deadline_ns,
                       struct error *error)
{
    char uuid[NVML_TEXT_BYTES];
    struct error cause;
    if (!gpu || span_is(span_trim(span_of(gpu)), "auto"))
        return true;
    if (observer_find_gpu(&checkup->observer, gpu, checkup->in_tenant, deadline_ns, uuid, &cause))
        return show_only(uuid, error);
    return checkup->observer.worker.silent || workers_interrupted() ||
           fail(error, "%s", cause.text);
}

/* NVML, CUDA and a first tenant start side by side, so that a driver that hangs is waited for once.
 */
bool machine_examine(struct checkup *checkup, const char *gpu, struct error *error)
{
    int64_t deadline_ns = workers_deadline_ns(START_PATIENCE_NS);
    struct worker driver;
    struct trial trial;
    if (!environment_clean(checkup, error))
        return false;
    files_examine(checkup);
    state_examine(checkup);
    if (!observer_start(&checkup->observer, checkup->state.path, error) ||
        !apply_flag(checkup, gpu, deadline_ns, error))
        return false;
    deadline_ns = max_i64(deadline_ns, workers_deadline_ns(START_PATIENCE_NS / 2));
    if (!worker_start(&driver, ask_driver, NULL, error))
        return false;
    preload_begin(checkup, &trial);

    observer_look(&checkup->observer, 0, deadline_ns, &checkup->sighting);
    nvml_judge(checkup);
    hear_driver(checkup, &driver, deadline_ns);
    preload_finish(checkup, &trial, deadline_ns);

    list_gpus(checkup);
    checkup->target = choose_target(checkup);
    features_examine(checkup);
    return !checkup->target || !checkup->target->card ||
           show_only(checkup->target->card->uuid, error);
}

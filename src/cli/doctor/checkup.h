/* All that the doctor finds out: collected once, and shown as text or as JSON. */
#ifndef TRANCHE_CLI_DOCTOR_CHECKUP_H
#define TRANCHE_CLI_DOCTOR_CHECKUP_H

#include "cli/doctor/observer.h"
#include "cli/run/library.h"
#include "config/site.h"

enum {
    EXIT_LIMIT_FAILS = 1,
    EXIT_NOTHING_PROVED = 2
};

enum truth {
    TRUTH_UNKNOWN,
    TRUTH_NO,
    TRUTH_YES
};

static inline enum truth truth_of(bool value)
{
    return value ? TRUTH_YES : TRUTH_NO;
}

enum health {
    HEALTH_UNKNOWN,
    HEALTH_OK,
    HEALTH_WARNING,
    HEALTH_PROBLEM /* no tenant can run */
};

/* The texts may hold any bytes. The fix is empty where there is none. */
struct advice {
    struct error detail;
    struct error fix;
};

struct finding {
    enum health health;
    struct advice advice;
};

enum part {
    PART_DRIVER,
    PART_COVERAGE,
    PART_NVML,
    PART_FILES,
    PART_STATE,
    PART_PRELOAD,
    PART_COUNT
};

enum feature_id {
    FEATURE_GPM,
    FEATURE_GREEN_CONTEXTS,
    FEATURE_MPS,
    FEATURE_MIG,
    FEATURE_CHECKPOINTING,
    FEATURE_COUNT
};

struct feature {
    enum truth available;
    struct advice advice;
};

enum proof_id {
    PROOF_CAP,
    PROOF_QUOTA,
    PROOF_PARTITION,
    PROOF_COUNT
};

enum verdict {
    VERDICT_SKIPPED,
    VERDICT_UNSURE,
    VERDICT_HOLDS,
    VERDICT_FAILS
};

struct proof {
    bool wanted;
    enum verdict verdict;
    struct figure asked, got; /* in parts per million, bytes or SMs */
    struct error detail;      /* what was measured, or the reason for the verdict */
};

/* A card or a MIG instance, as NVML and CUDA know it. One of them may not. */
struct gpu {
    const struct card *card;
    const struct card_sight *sight; /* with `card` */
    const struct card_facts *facts;
    struct gpu_uuid uuid;
};

struct state_facts {
    char path[PATH_MAX]; /* empty when it cannot be told */
    enum truth shared;
    enum truth removed_at_logout;
    struct figure free_bytes;
};

struct preload_facts {
    struct library library; /* its path is empty when it is missing or unfit */
    enum truth loads, attaches;
};

struct checkup {
    struct observer observer;
    struct sighting sighting; /* from before the proofs */
    struct driver_facts driver;
    struct state_facts state;
    struct preload_facts preload;
    struct site site;
    bool preloaded_everywhere;
    bool in_tenant;
    bool limits_ignored; /* of that tenant, or in its variables */

    size_t gpu_count;
    struct gpu gpus[NVML_MOST_CARDS + FACTS_MOST_CARDS];
    const struct gpu *target; /* of the features and the proofs; NULL when CUDA shows none */

    struct finding parts[PART_COUNT];
    struct feature features[FEATURE_COUNT];
    struct proof proofs[PROOF_COUNT];
};

/* What each is called in JSON, and for people. */
struct title {
    const char *key;
    const char *text;
};

extern const struct title part_titles[PART_COUNT];
extern const struct title feature_titles[FEATURE_COUNT];
extern const struct title proof_titles[PROOF_COUNT];

const char *health_name(enum health health);
const char *verdict_name(enum verdict verdict);

/* From an error in the usual form, "cause; what would work". */
struct advice advice_of(const struct error *error);

/* These are empty, or 0, for unknown. */
const char *gpu_name(const struct gpu *gpu);
struct short_text gpu_uuid_text(const struct gpu *gpu);
uint64_t gpu_total_bytes(const struct gpu *gpu);
unsigned gpu_sms(const struct gpu *gpu);

/* NVML's index, as --gpu takes it, or else the start of the UUID. */
struct short_text gpu_title(const struct gpu *gpu);

/* Sums it all up in a sentence, and returns the exit code. */
int checkup_conclude(const struct checkup *checkup, struct error *summary);

#endif

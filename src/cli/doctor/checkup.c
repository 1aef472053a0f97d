#include "cli/doctor/checkup.h"

#include "cli/sentence.h"
#include "report/uuid.h"

#include <stdio.h>
#include <stdlib.h>

const struct title part_titles[PART_COUNT] = {
    [PART_DRIVER] = {"driver", "driver"},
    [PART_COVERAGE] = {"coverage", "coverage"},
    [PART_NVML] = {"nvml", "NVML"},
    [PART_FILES] = {"limits_files", "limits files"},
    [PART_STATE] = {"state_directory", "state directory"},
    [PART_PRELOAD] = {"preload", "preload"},
};

const struct title feature_titles[FEATURE_COUNT] = {
    [FEATURE_GPM] = {"gpm", "GPM"},
    [FEATURE_GREEN_CONTEXTS] = {"green_contexts", "green contexts"},
    [FEATURE_MPS] = {"mps", "MPS"},
    [FEATURE_MIG] = {"mig", "MIG"},
    [FEATURE_CHECKPOINTING] = {"checkpointing", "checkpointing"},
};

const struct title proof_titles[PROOF_COUNT] = {
    [PROOF_CAP] = {"compute", "--compute"},
    [PROOF_QUOTA] = {"memory", "--memory"},
    [PROOF_PARTITION] = {"sms", "--sms"},
};

const char *health_name(enum health health)
{
    static const char *const names[] = {"unknown", "ok", "warning", "problem"};
    return names[health];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"skipped", "unsure", "holds", "fails"};
    return names[verdict];
}

struct advice advice_of(const struct error *error)
{
    struct advice advice = {.detail = *error};
    char *joint = strstr(advice.detail.text, "; ");
    if (joint) {
        sentence_add(&advice.fix, "%s", joint + strlen("; "));
        *joint = '\0';
    }
    return advice;
}

const char *gpu_name(const struct gpu *gpu)
{
    return gpu->card ? gpu->card->name : gpu->facts->name;
}

struct short_text gpu_uuid_text(const struct gpu *gpu)
{
    if (!gpu->card)
        return uuid_format(&gpu->uuid);
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*s", (int)sizeof out.text - 1, gpu->card->uuid);
    return out;
}

uint64_t gpu_total_bytes(const struct gpu *gpu)
{
    return gpu->facts ? gpu->facts->total_bytes : gpu->card->usable_bytes;
}

unsigned gpu_sms(const struct gpu *gpu)
{
    return gpu->facts ? gpu->facts->split.card_sms : gpu->card->instance.sms;
}

struct short_text gpu_title(const struct gpu *gpu)
{
    if (gpu->card)
        return card_label(gpu->card);
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.8s",
                   uuid_format(&gpu->uuid).text + strlen(UUID_PREFIX));
    return out;
}

/* Adds the limits that were asked for and got this verdict, and returns how many. */
static size_t add_limits(const struct checkup *checkup, enum verdict verdict, const char *lead,
                         struct error *summary)
{
    size_t count = 0;
    for (size_t i = 0; i < PROOF_COUNT; i++) {
        if (!checkup->proofs[i].wanted || checkup->proofs[i].verdict != verdict)
            continue;
        if (count++ == 0)
            sentence_add(summary, "%s%s%s", summary->text[0] ? " " : "", lead,
                         proof_titles[i].text);
        else
            sentence_add(summary, ", %s", proof_titles[i].text);
    }
    if (count)
        sentence_add(summary, ".");
    return count;
}

int checkup_conclude(const struct checkup *checkup, struct error *summary)
{
    *summary = (struct error){""};
    size_t failed = add_limits(checkup, VERDICT_FAILS, "Limits that do NOT hold: ", summary);
    size_t held = add_limits(checkup, VERDICT_HOLDS, "Limits that hold: ", summary);
    size_t open = add_limits(checkup, VERDICT_UNSURE, "Unsure: ", summary);
    open += add_limits(checkup, VERDICT_SKIPPED, "Not tried: ", summary);
    if (failed)
        return EXIT_LIMIT_FAILS;

    for (size_t i = 0; i < PART_COUNT; i++) {
        if (checkup->parts[i].health == HEALTH_PROBLEM) {
            fail(summary, "Tranche cannot work here yet. Start with the fix under '%s'.",
                 part_titles[i].text);
            return EXIT_NOTHING_PROVED;
        }
    }
    if (open && !held) {
        sentence_add(summary, " Nothing could be proved.");
        return EXIT_NOTHING_PROVED;
    }
    if (!held)
        sentence_add(summary, "No problem was found, and no limit was tried.");
    return EXIT_SUCCESS;
}

#include "cli/admission/gpus.h"
#include "cli/doctor/machine/machine.h"
#include "cli/sentence.h"
#include "config/text.h"
#include "driver/cuda_types.h"

#include <stdlib.h>

#define HANG_FIX                                                                               \
    "see whether nvidia-smi hangs too, and look for Xid errors in dmesg. If it is only slow, " \
    "have nvidia-persistenced keep the GPUs started"

enum {
    OLDEST_CUDA_VERSION = 11030,
    GAP_NAMES_BYTES = 600
};

/* By cuInit's result. */
static const struct {
    int result;
    const char *fix;
} start_fixes[] = {
    {34, "libcuda.so.1 is the toolkit's stub; take its 'stubs' folder out of LD_LIBRARY_PATH"},
    {802, "start nvidia-fabricmanager, in the driver's version"},
    {803, "the library and the kernel module are of different versions; reboot after a driver "
          "upgrade, and take any 'compat' folder out of LD_LIBRARY_PATH"},
    {804, "take the 'compat' folder out of LD_LIBRARY_PATH"},
};

static bool has_empty_mig_card(const struct card_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->cards[i].mig == MIG_ON &&
            (i + 1 == list->count || !list->cards[i + 1].instance.exists))
            return true;
    }
    return false;
}

static void advise_on_start(const struct checkup *checkup, struct error *fix)
{
    int result = checkup->driver.init_result;
    const char *visible = getenv(VARIABLE_VISIBLE);
    for (size_t i = 0; i < COUNT_OF(start_fixes); i++) {
        if (start_fixes[i].result == result) {
            sentence_add(fix, "%s", start_fixes[i].fix);
            return;
        }
    }
    if (visible && (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_INVALID_DEVICE))
        sentence_add(fix, VARIABLE_VISIBLE " is %s; unset it, or name a GPU of this machine",
                     quote(visible).text);
    else if (has_empty_mig_card(&checkup->sighting.cards))
        sentence_add(fix, "MIG is on with no instances; have an administrator make some, or turn "
                          "it off");
    else
        sentence_add(fix, "see that nvidia-smi lists a GPU and that you may open /dev/nvidia*; "
                          "start a container with --gpus all");
}

void driver_judge(struct checkup *checkup, const struct error *failure, bool hangs)
{
    const struct driver_facts *facts = &checkup->driver;
    const char *version = checkup->sighting.driver_version;
    struct finding *finding = &checkup->parts[PART_DRIVER];
    struct error *detail = &finding->advice.detail;
    struct error *fix = &finding->advice.fix;
    if (version[0])
        sentence_add(detail, "version %s", version);
    if (facts->cuda_version)
        sentence_add(detail, "%sfor CUDA %s", version[0] ? ", " : "",
                     cuda_version_text(facts->cuda_version).text);
    const char *joint = detail->text[0] ? ", but " : "";

    finding->health = HEALTH_PROBLEM;
    if (hangs) {
        sentence_add(detail, "%sCUDA did not start in time", joint);
        sentence_add(fix, HANG_FIX);
    } else if (facts->cuda_version && facts->cuda_version < OLDEST_CUDA_VERSION) {
        sentence_add(detail, ", which is too old");
        sentence_add(fix, "upgrade to driver 465 (CUDA 11.3) or newer");
    } else if (failure->text[0] && !facts->cuda_version && !facts->init_result) {
        sentence_add(detail, "%s%s", joint, failure->text);
        sentence_add(fix, "install NVIDIA's driver, or put the folder of libcuda.so.1 in "
                          "LD_LIBRARY_PATH; start a container with --gpus all");
    } else if (failure->text[0] || facts->count == 0) {
        sentence_add(detail, "%s%s", joint, failure->text[0] ? failure->text : "it shows no GPU");
        advise_on_start(checkup, fix);
    } else {
        finding->health = HEALTH_OK;
    }
}

void coverage_judge(struct checkup *checkup)
{
    const struct gap_facts *gaps = &checkup->driver.gaps;
    struct finding *finding = &checkup->parts[PART_COVERAGE];
    struct error *detail = &finding->advice.detail;
    if (!gaps->examined) {
        sentence_add(detail, "the driver's functions could not be listed");
        return;
    }
    if (!gaps->count) {
        finding->health = HEALTH_OK;
        sentence_add(detail, "Tranche knows the driver's ways to allocate, launch and copy");
        return;
    }

    finding->health = HEALTH_WARNING;
    sentence_add(detail, "the driver has functions that this Tranche does not know, and that may "
                         "allocate, launch or copy: ");
    struct listing listing = {.line = detail, .most_bytes = GAP_NAMES_BYTES};
    for (size_t i = 0; i < min_u64(gaps->count, FACTS_MOST_GAPS); i++)
        listing_add(&listing, "%s", gaps->names[i]);
    size_t named = listing.count - listing.left_out;
    if (named < gaps->count)
        sentence_add(detail, " and %zu more", gaps->count - named);
    sentence_add(&finding->advice.fix,
                 "upgrade Tranche. Until then, limits do not cover calls of these functions");
}

void nvml_judge(struct checkup *checkup)
{
    const char *why_none = checkup->sighting.why_none.text;
    struct finding *finding = &checkup->parts[PART_NVML];
    struct advice *advice = &finding->advice;
    if (checkup->observer.worker.silent) {
        finding->health = HEALTH_PROBLEM;
        sentence_add(&advice->detail, "the driver's monitoring library did not answer in time");
        sentence_add(&advice->fix, HANG_FIX);
    } else if (why_none[0]) {
        finding->health = HEALTH_WARNING;
        sentence_add(&advice->detail,
                     "%s. Without this monitoring library, run cannot check that a quota fits, and "
                     "status shows no GPUs",
                     why_none);
        sentence_add(&advice->fix, "install the libnvidia-ml.so.1 of the running driver; give a "
                                   "container the driver's 'utility' capability");
    } else {
        finding->health = HEALTH_OK;
        sentence_add(&advice->detail, "the driver's monitoring library answers");
    }
}

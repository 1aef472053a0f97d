#include "tenant/diagnosis/crowds.h"

#include "tenant/diagnosis/journal.h"
#include "tenant/diagnosis/words.h"
#include "tenant/partition/grant.h"
#include "tenant/partition/green.h"
#include "tenant/session.h"

#define N(number) words_number(number).text

struct sms {
    uint32_t own, card; /* the two are equal under MPS's thread percentage */
    bool limited;       /* by Tranche */
};

static struct sms sms_of(const struct suspect *suspect)
{
    int count = (int)suspect_card_value(suspect->ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    struct sms sms = {.own = (uint32_t)count, .card = (uint32_t)count};
    CUdevResource resource = {0};
    for (int level = 0; level < session.levels; level++) {
        struct limits limits = session_limits(level);
        sms.limited |= limits_have_sms(&limits);
    }
    if (suspect->green) {
        grant_show_sms(suspect->ordinal, &count);
        sms.own = (uint32_t)count;
    } else if (driver.cuCtxGetDevResource &&
               driver.cuCtxGetDevResource(suspect->context, &resource, CU_DEV_RESOURCE_TYPE_SM) ==
                   CUDA_SUCCESS &&
               resource.sm.smCount < sms.card) {
        /* The program made this green context itself. */
        sms = (struct sms){.own = resource.sm.smCount, .card = sms.card};
    }
    return sms;
}

static void say_whose_sms(struct finding *finding, struct sms sms)
{
    if (!sms.limited && sms.own == sms.card)
        finding_say(finding, "this GPU's %u SMs", sms.own);
    else if (!sms.limited)
        finding_say(finding, "the %u SMs of its context", sms.own);
    else
        finding_say(finding, "the %u SMs that Tranche's --sms limit grants", sms.own);
}

static void say_blame(struct finding *finding, struct sms sms, bool fits_the_card)
{
    if (sms.limited && sms.own < sms.card && fits_the_card)
        finding_say(finding, " Tranche's limit is the cause: it would fit on all %u SMs.",
                    sms.card);
    else if (sms.limited && sms.own < sms.card)
        finding_say(finding, " It would not fit on all %u SMs either.", sms.card);
}

static bool explain_cooperative(struct finding *finding, const struct suspect *suspect)
{
    const struct shape *shape = &suspect->shape;
    uint64_t blocks = shape_volume(shape->grid);
    uint64_t step = max_u64(shape_volume(shape_cluster(shape, &suspect->bounds)), 1);
    struct sms sms = sms_of(suspect);
    int each = 0;
    if (!shape->cooperative || driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                                   &each, suspect->function, (int)shape_volume(shape->block),
                                   shape->shared_bytes) != CUDA_SUCCESS)
        return false;
    uint64_t resident = (uint64_t)each * sms.own;
    if (!resident || blocks <= resident)
        return false;
    finding->cause = CAUSE_COOPERATIVE;
    finding_say(finding, "a cooperative grid needs all its %s blocks resident at once, and ",
                N(blocks));
    say_whose_sms(finding, sms);
    finding_say(finding, " hold %s, at %d each. Use at most %s blocks.", N(resident), each,
                N(resident / step * step));
    say_blame(finding, sms, blocks <= (uint64_t)each * sms.card);
    return true;
}

/* In the green context, or with NULL in the current one. 0 if the driver does not say. */
static uint64_t largest_cluster(const struct suspect *suspect, struct green *green)
{
    const struct shape *s = &suspect->shape;
    CUlaunchConfig config = {s->grid[0],
                             s->grid[1],
                             s->grid[2],
                             s->block[0],
                             s->block[1],
                             s->block[2],
                             .sharedMemBytes = s->shared_bytes};
    int blocks = 0;
    if (!driver.cuOccupancyMaxPotentialClusterSize || green_enter(green) != CUDA_SUCCESS)
        return 0;
    CUresult result =
        driver.cuOccupancyMaxPotentialClusterSize(&blocks, suspect->function, &config);
    return green_leave(green, result) == CUDA_SUCCESS ? (uint64_t)max_i64(blocks, 0) : 0;
}

static bool explain_cluster_size(struct finding *finding, const struct suspect *suspect)
{
    uint64_t blocks = shape_volume(shape_cluster(&suspect->shape, &suspect->bounds));
    uint32_t bound = 0;
    if (blocks && journal_largest_cluster(blocks, &bound)) {
        finding->cause = CAUSE_CLUSTER_BOUNDS;
        finding_say(finding,
                    "a cluster of %s blocks exceeds the launch bounds of %u that it was compiled "
                    "with. Use at most %u blocks a cluster.",
                    N(blocks), bound, bound);
        return true;
    }
    uint64_t largest = blocks ? largest_cluster(suspect, suspect->green) : 0;
    if (!largest || blocks <= largest)
        return false;
    struct sms sms = sms_of(suspect);
    finding->cause = CAUSE_CLUSTER_SIZE;
    finding_say(finding, "a cluster of %s blocks does not fit on ", N(blocks));
    say_whose_sms(finding, sms);
    finding_say(finding, ". Use at most %s blocks a cluster.", N(largest));
    say_blame(finding, sms, suspect->green && blocks <= largest_cluster(suspect, NULL));
    return true;
}

static bool explain_cluster(struct finding *finding, const struct suspect *suspect)
{
    const struct shape *shape = &suspect->shape;
    struct breach breach = shape_check_cluster(shape, &suspect->card, &suspect->bounds);
    struct short_text cluster = words_sides(shape_cluster(shape, &suspect->bounds));
    finding->cause = breach.cause;
    switch (breach.cause) {
    case CAUSE_NO_CLUSTERS:
        finding_say(finding,
                    "it asks for clusters of %s blocks, and this GPU has none. Launch it without, "
                    "or on a GPU of compute capability 9.0 or later.",
                    cluster.text);
        return true;
    case CAUSE_EMPTY_CLUSTER:
        finding_say(finding, "its cluster of %s blocks is empty. Use at least 1 in each dimension.",
                    words_sides(shape->cluster).text);
        return true;
    case CAUSE_CLUSTER_MISSING:
        finding_say(finding, "it was compiled to run in clusters, and the launch names none. Give "
                             "it a cluster dimension attribute.");
        return true;
    case CAUSE_CLUSTER_DIFFERS:
        finding_say(
            finding,
            "its cluster of %s blocks is not the one that it requires. Use a cluster of %s.",
            cluster.text, words_sides(suspect->bounds.cluster).text);
        return true;
    case CAUSE_CLUSTER_UNEVEN:
        finding_say(finding,
                    "its grid of %s blocks does not divide into clusters of %s. Use a multiple of "
                    "%s blocks in %c.",
                    words_sides(shape->grid).text, cluster.text, N(breach.allowed),
                    words_axis(breach.axis));
        return true;
    case CAUSE_CLUSTER_NOT_PORTABLE:
        finding_say(finding,
                    "a cluster of %s blocks exceeds the portable size of %s. Use at most %s blocks "
                    "a cluster, or ask for larger ones with its NonPortableClusterSizeAllowed "
                    "attribute.",
                    N(breach.asked), N(breach.allowed), N(breach.largest));
        return true;
    default:
        return finding->result == CUDA_ERROR_INVALID_CLUSTER_SIZE &&
               explain_cluster_size(finding, suspect);
    }
}

bool crowds_explain(struct finding *finding, const struct suspect *suspect)
{
    switch (finding->result) {
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
        return explain_cooperative(finding, suspect);
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
        return explain_cluster(finding, suspect);
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_NOT_SUPPORTED:
        return !suspect->card.has_clusters && explain_cluster(finding, suspect);
    default:
        return false;
    }
}

#include "tenant/partition/grant.h"

#include "base/log.h"
#include "driver/split.h"
#include "driver/variables.h"
#include "ledger/partition.h"
#include "policy/groups.h"
#include "tenant/device.h"
#include "tenant/mps.h"
#include "tenant/session.h"

#include <errno.h>
#include <stdlib.h>

atomic_bool grant_is_whole;

static atomic_int shown_sms[MOST_DEVICES];

static bool limits_sms(void)
{
    bool limited = false;
    for (int level = 0; level < session.levels; level++) {
        struct limits limits = session_limits(level);
        limited |= limits_have_sms(&limits);
    }
    return limited;
}

static bool splits_a_card(CUresult *failure)
{
    int count = 0;
    *failure = driver.cuDeviceGetCount(&count);
    for (CUdevice ordinal = 0; ordinal < count; ordinal++) {
        CUresult result = CUDA_SUCCESS;
        if (split_choose(ordinal, &result).groups)
            return true;
        *failure = result == CUDA_SUCCESS ? *failure : result;
    }
    return false;
}

static bool explain(CUresult failure, const char *opening, struct error *error)
{
    if (failure == CUDA_ERROR_OUT_OF_MEMORY)
        return fail(error, "%sthe host or the driver is out of memory", opening);
    return fail(error, "%sthe driver fails to split the SMs (CUDA error %d)", opening,
                (int)failure);
}

/* A card under a thread percentage cannot be split, and `run` sets one only where it could not be
 * anyway. */
bool grant_prepare(struct error *error)
{
    bool limited = limits_sms();
    CUresult failure = CUDA_SUCCESS;
    if (limited && splits_a_card(&failure))
        return true;
    bool has_percentage = limited && getenv(VARIABLE_PERCENTAGE) && mps_role_on(0) == MPS_CLIENT;
    if (limited && has_percentage && !session.concurrent)
        return fail(error, "the limit on SMs cannot be kept beside " VARIABLE_PERCENTAGE
                           ", with which the driver splits no GPU; remove one of them");
    if (failure != CUDA_SUCCESS && !has_percentage)
        return explain(failure, "the limit on SMs cannot be kept: ", error);
    if (limited && !has_percentage)
        return fail(error,
                    "the limit on SMs cannot be kept: it needs green contexts, which this driver "
                    "or GPU lacks; use a driver for CUDA 12.4 or newer, or 'tranche run --sms N "
                    "--concurrent'");
    atomic_store(&grant_is_whole, true);
    return true;
}

static bool take(const struct device *device, struct partition *partition, struct error *error)
{
    CUresult failure = CUDA_SUCCESS;
    struct split split = split_choose(device->ordinal, &failure);
    if (failure != CUDA_SUCCESS)
        return explain(failure, "", error);
    if (!split.groups)
        return fail(error, "the driver cannot split its SMs");
    struct ledger *levels[LEDGER_MOST_LEVELS];
    for (int level = 0; level < session.levels; level++)
        levels[level] = &session.presences[level].ledger;
    bool shared = false;
    if (!partition_take(levels, session.levels, &device->uuid, &split, partition, &shared, error))
        return false;
    log_line(LOG_INFO, "confined to %u SMs on GPU %d%s", partition_sms(partition), device->ordinal,
             shared ? ", some of which are another tenant's too" : "");
    atomic_store(&shown_sms[device->ordinal], (int)partition_sms(partition));
    return true;
}

CUresult grant_take(CUdevice ordinal, struct partition *partition)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    const struct device *device = device_get(ordinal);
    if (!device)
        return CUDA_ERROR_OPERATING_SYSTEM;

    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct error error;
    bool taken = take(device, partition, &error);
    if (!taken && !atomic_flag_test_and_set(&reported))
        log_line(LOG_ERROR, "cannot keep the limit on SMs on GPU %d: %s", ordinal, error.text);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return taken ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

static int foreseen_sms(CUdevice ordinal, int card_sms)
{
    int saved_errno = errno;
    CUresult ignored = CUDA_SUCCESS;
    struct split split = split_choose(ordinal, &ignored);
    errno = saved_errno;
    uint64_t groups = split.groups;
    for (int level = 0; level < session.levels; level++) {
        struct limits limits = session_limits(level);
        if (limits_have_sms(&limits))
            groups = min_u64(groups, groups_needed(&limits, &split));
    }
    return groups ? (int)groups * split.group_sms : card_sms;
}

void grant_show_sms(CUdevice ordinal, int *count)
{
    if (ordinal < 0 || ordinal >= MOST_DEVICES)
        return;
    if (!atomic_load(&shown_sms[ordinal]))
        atomic_store(&shown_sms[ordinal], foreseen_sms(ordinal, *count));
    *count = atomic_load(&shown_sms[ordinal]);
}

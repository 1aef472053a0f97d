#include "tenant/device.h"

#include "base/format.h"
#include "base/log.h"
#include "config/share.h"
#include "driver/nvml_uuid.h"
#include "tenant/bounds.h"
#include "tenant/hami/container.h"
#include "tenant/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct device *_Atomic devices[MOST_DEVICES];
/* Under session.lock. A slot in a record is never given back, so an opening that fails is taken up
 * where it stopped. */
static struct device *drafts[MOST_DEVICES];

/* The _v2 call tells MIG instances of one card apart. */
CUresult device_uuid(CUdevice ordinal, struct gpu_uuid *uuid)
{
    CUuuid raw = {0};
    CUresult result = driver.cuDeviceGetUuid_v2 ? driver.cuDeviceGetUuid_v2(&raw, ordinal)
                                                : driver.cuDeviceGetUuid(&raw, ordinal);
    memcpy(uuid->bytes, raw.bytes, sizeof uuid->bytes);
    return result;
}

static bool identify(CUdevice ordinal, struct gpu_uuid *uuid, size_t *card_bytes,
                     struct error *error)
{
    CUresult result = device_uuid(ordinal, uuid);
    if (result == CUDA_SUCCESS)
        result = driver.cuDeviceTotalMem_v2(card_bytes, ordinal);
    return result == CUDA_SUCCESS ||
           fail(error, "the driver does not describe it (CUDA error %d)", (int)result);
}

/* A pod's own variables can show it other cards than the one that its share is of. */
static bool check_in_share(const struct gpu_uuid *uuid, struct error *error)
{
    const char *wanted = session.share_gpu.text;
    struct gpu_uuid own;
    bool is_instance;
    return !wanted[0] ||
           (nvml_uuid_parse(wanted, own.bytes, &is_instance) && gpu_uuid_equal(uuid, &own)) ||
           fail(error, SHARE_PATH " allows only %s; set CUDA_VISIBLE_DEVICES to that", wanted);
}

/* The first call gives a MIG instance's card. */
static void note_instance(const struct device *device)
{
    CUuuid card;
    if (!driver.cuDeviceGetUuid_v2 || !driver.cuDeviceGetUuid ||
        driver.cuDeviceGetUuid(&card, device->ordinal) != CUDA_SUCCESS ||
        memcmp(card.bytes, device->uuid.bytes, sizeof card.bytes) == 0)
        return;
    for (int level = 0; level < device->levels; level++)
        ledger_mark_instance(&session.presences[level].ledger, device->accounts[level].gpu);
}

static bool open_accounts(struct device *device, const struct gpu_uuid *uuid, size_t card_bytes,
                          struct error *error)
{
    for (int level = device->levels; level < session.levels; level++) {
        struct account *account = &device->accounts[level];
        if (!account_open(account, &session.presences[level], uuid, card_bytes, error))
            return false;
        device->levels++;
        uint64_t quota_bytes = account_quota_bytes(account);
        if (level == 0 && quota_bytes > card_bytes)
            log_line(LOG_WARN,
                     "the memory quota of %s is more than this GPU's %s, and holds nothing back",
                     format_bytes(quota_bytes).text, format_bytes(card_bytes).text);
    }
    device->uuid = *uuid;
    bounds_meet_device(device, card_bytes);
    if (!turn_init(device, error))
        return false;
    purse_init(&device->purse, device->accounts, device->levels);
    return true;
}

static uint64_t attribute(CUdevice ordinal, CUdevice_attribute which)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, ordinal);
    return (uint64_t)max_i64(value, 0);
}

static bool open_device(CUdevice ordinal, struct error *error)
{
    struct gpu_uuid uuid;
    size_t card_bytes = 0;
    if (ordinal < 0 || ordinal >= MOST_DEVICES)
        return fail(error, "only the first %d visible GPUs can be used", MOST_DEVICES);
    if (!identify(ordinal, &uuid, &card_bytes, error) || !check_in_share(&uuid, error))
        return false;

    uint64_t threads = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                       attribute(ordinal, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    if (threads == 0)
        return fail(error, "the driver does not say how many threads it runs");

    bool ok = true;
    lock_take(&session.lock);
    if (!device_peek(ordinal)) {
        if (!drafts[ordinal])
            drafts[ordinal] = calloc(1, sizeof(struct device));
        struct device *device = drafts[ordinal];
        ok = device ? open_accounts(device, &uuid, card_bytes, error)
                    : fail(error, "the host is out of memory");
        if (device && ok) {
            device->ordinal = ordinal;
            device->resident_threads = threads;
            note_instance(device);
            container_limit_card(device);
            atomic_store(&devices[ordinal], device);
        }
    }
    lock_release(&session.lock);
    return ok;
}

struct device *device_peek(CUdevice ordinal)
{
    return ordinal >= 0 && ordinal < MOST_DEVICES ? atomic_load(&devices[ordinal]) : NULL;
}

struct device *device_get(CUdevice ordinal)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    struct device *device = device_peek(ordinal);
    if (device)
        return device;

    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct error error;
    if (!open_device(ordinal, &error) && !atomic_flag_test_and_set(&reported))
        log_line(session_is_limited() ? LOG_ERROR : LOG_WARN, "cannot keep accounts for GPU %d: %s",
                 ordinal, error.text);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return device_peek(ordinal);
}

CUresult device_refusal(void)
{
    return session_is_limited() ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult device_of_context(CUcontext context, CUdevice *ordinal)
{
    CUcontext current = NULL;
    if (driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context)
        return driver.cuCtxGetDevice(ordinal);
    CUresult result = driver.cuCtxPushCurrent_v2(context);
    if (result == CUDA_SUCCESS) {
        result = driver.cuCtxGetDevice(ordinal);
        driver.cuCtxPopCurrent_v2(&current);
    }
    return result;
}

int64_t device_bill(struct device *device, struct interval work, int64_t now_ns)
{
    for (int level = 1; level < device->levels; level++)
        account_bill(&device->accounts[level], work, now_ns);
    int64_t billed_ns = account_bill(&device->accounts[0], work, now_ns);
    device->overlap = overlap_learn(device->overlap, work.busy_ns, billed_ns);
    return billed_ns;
}

bool device_is_absent(CUdevice ordinal)
{
    int count = 0;
    return ordinal < 0 || (driver.cuDeviceGetCount(&count) == CUDA_SUCCESS && ordinal >= count);
}

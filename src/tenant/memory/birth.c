#include "tenant/memory/birth.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "tenant/capture.h"
#include "tenant/context.h"
#include "tenant/memory/limits.h"
#include "tenant/memory/room.h"
#include "tenant/memory/variables.h"
#include "tenant/memory/witness.h"

#include <stdlib.h>

/* Every thread that can be resident starts with this much stack. */
#define FIRST_STACK_BYTES KIB_BYTES
#define ADVICE_STEP_BYTES (64 * MIB_BYTES)
#define EXPLAIN_EVERY_NS (10 * SECOND_NS)
#define TURN_NAP_NS MILLISECOND_NS
#define TURN_PATIENCE_NS (30 * SECOND_NS)

struct birth {
    struct device *device; /* NULL: nothing is charged */
    struct gauge *gauge;
    struct gauge_list *processes_before;
    uint64_t card_before_bytes; /* 0 when unknown */
    uint64_t expected_bytes;
    uint64_t reserved_bytes;
};

/* Threads that start together all retain the primary context, and only one makes it. The wait is
 * bounded, since the driver calls the loader and profilers, and either may lead back here. */
static _Atomic uintptr_t makers[MOST_DEVICES];

static bool take_turn(const struct device *device)
{
    uintptr_t self = (uintptr_t)pthread_self();
    int64_t until_ns = clock_now_ns() + TURN_PATIENCE_NS;
    for (;;) {
        uintptr_t maker = 0;
        if (atomic_compare_exchange_strong(&makers[device->ordinal], &maker, self))
            return true;
        if (maker == self || clock_now_ns() > until_ns)
            return false;
        clock_sleep_ns(TURN_NAP_NS);
    }
}

static void end_turn(const struct device *device, bool taken)
{
    if (taken)
        atomic_store(&makers[device->ordinal], 0);
}

static uint64_t stack_bytes(const struct device *device)
{
    return device->resident_threads * FIRST_STACK_BYTES;
}

/* A program cannot go on without a context, so this is an error, with a size that would work. */
static CUresult refuse(struct device *device, uint64_t bytes, bool estimated)
{
    static _Atomic int64_t explain_after_ns;
    book_lock();
    struct tightest tightest = book_tightest(device);
    book_unlock();
    if (!tightest.account)
        return CUDA_ERROR_OUT_OF_MEMORY;
    account_count_refusal(tightest.account);
    int64_t now_ns = clock_now_ns();
    if (now_ns < atomic_load(&explain_after_ns))
        return CUDA_ERROR_OUT_OF_MEMORY;
    atomic_store(&explain_after_ns, now_ns + EXPLAIN_EVERY_NS);

    uint64_t held_bytes = tightest.holdings.used_bytes + tightest.holdings.reserved_bytes;
    uint64_t margin_bytes = estimated ? bytes / 2 : SUNDRIES_BYTES;
    uint64_t advice_bytes = align_up_u64(held_bytes + bytes + margin_bytes, ADVICE_STEP_BYTES);
    log_line(LOG_ERROR,
             "refused a CUDA context: it takes %s%s of GPU memory, and tenant '%s' holds %s of "
             "its %s quota. A quota of %lluM would hold it; add what the program allocates",
             estimated ? "about " : "", format_bytes(bytes).text,
             ledger_spec(&tightest.account->presence->ledger).name, format_bytes(held_bytes).text,
             format_bytes(tightest.account->quota_bytes).text,
             (unsigned long long)(advice_bytes / MIB_BYTES));
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* A context takes about twice its stack. Where a whole quota lies between the two, only trying can
 * tell. */
static CUresult reserve(struct birth *birth)
{
    struct device *device = birth->device;
    uint64_t known_bytes = account_context_bytes(&device->accounts[0]);
    birth->expected_bytes = known_bytes ? known_bytes : 2 * stack_bytes(device);
    birth->reserved_bytes = birth->expected_bytes;
    if (room_find(device, birth->reserved_bytes))
        return CUDA_SUCCESS;

    book_lock();
    struct tightest tightest = book_tightest(device);
    birth->reserved_bytes = tightest.account ? tightest.account->quota_bytes : 0;
    bool granted = !known_bytes && birth->reserved_bytes >= stack_bytes(device) &&
                   book_reserve(device, birth->reserved_bytes);
    book_unlock();
    return granted ? CUDA_SUCCESS : refuse(device, birth->expected_bytes, !known_bytes);
}

static CUresult begin(struct birth *birth, struct device *device)
{
    *birth = (struct birth){.device = device};
    if (!device)
        return CUDA_SUCCESS;
    CUresult result = reserve(birth);
    if (result != CUDA_SUCCESS)
        return result;
    birth->gauge = witness_borrow(device);
    birth->processes_before = gauge_processes(birth->gauge);
    if (!gauge_card_bytes(birth->gauge, &birth->card_before_bytes))
        birth->card_before_bytes = 0;
    return CUDA_SUCCESS;
}

/* Workers often start together, so what the whole card grew by is believed only where one context
 * could explain it. One that loads all the program's code can be of any size. */
static uint64_t size_by_card(const struct birth *birth)
{
    uint64_t after_bytes = 0;
    if (!birth->card_before_bytes || !gauge_card_bytes(birth->gauge, &after_bytes))
        return birth->expected_bytes;
    uint64_t bytes = excess_u64(after_bytes, birth->card_before_bytes);
    uint64_t most_bytes = birth->expected_bytes + (birth->expected_bytes / 2);
    bool believable =
        bytes >= stack_bytes(birth->device) && (bytes <= most_bytes || variables_load_eagerly());
    return believable ? bytes : birth->expected_bytes;
}

/* Returns what the context took. */
static uint64_t charge(const struct birth *birth, CUcontext context)
{
    struct place place;
    struct visit visit;
    place_of(context, &place);
    place.device = birth->device;
    if (visit_begin(&visit, context)) {
        witness_identify(birth->device, birth->gauge, birth->processes_before);
        visit_end(&visit);
    }
    limits_note_stack(place);
    uint64_t bytes = measure_new_context(place, birth->gauge, birth->reserved_bytes);
    if (bytes == 0) {
        bytes = size_by_card(birth);
        measure_assume(place, bytes);
    } else if (bytes >= stack_bytes(birth->device)) {
        for (int level = 0; level < birth->device->levels; level++)
            account_note_context(&birth->device->accounts[level], bytes);
    }
    return bytes;
}

/* Returns the context's size if it does not fit, and else 0. */
static uint64_t finish(struct birth *birth, CUcontext context)
{
    struct device *device = birth->device;
    if (!device)
        return 0;
    uint64_t bytes = context ? charge(birth, context) : 0;
    book_lock();
    book_unreserve(device, birth->reserved_bytes);
    bool fits = bytes <= birth->reserved_bytes || book_tightest(device).room_bytes >= 0;
    book_unlock();
    free(birth->processes_before);
    witness_give_back(device, birth->gauge);
    return fits ? 0 : bytes;
}

/* A device that does not exist is for the driver to answer. */
static CUresult find_device(const void *out, CUdevice ordinal, struct device **device)
{
    int count = 0;
    *device = NULL;
    if (!out || ordinal < 0 ||
        (driver.cuDeviceGetCount(&count) == CUDA_SUCCESS && ordinal >= count))
        return CUDA_SUCCESS;
    *device = device_get(ordinal);
    return *device ? CUDA_SUCCESS : device_refusal();
}

static CUresult begin_creating(struct birth *birth, const CUcontext *context, CUdevice ordinal)
{
    struct device *device = NULL;
    CUresult result = find_device(context, ordinal, &device);
    return result == CUDA_SUCCESS ? begin(birth, device) : result;
}

static CUresult finish_creating(struct birth *birth, CUcontext *context, CUresult result)
{
    if (result == CUDA_SUCCESS && birth->device)
        context_created(*context, birth->device);
    uint64_t refused_bytes = finish(birth, result == CUDA_SUCCESS ? *context : NULL);
    if (refused_bytes == 0)
        return result;
    context_destroy(driver.cuCtxDestroy_v2, *context);
    *context = NULL;
    return refuse(birth->device, refused_bytes, false);
}

CUresult birth_create_v2(cuCtxCreate_v2_fn real, CUcontext *context, unsigned flags,
                         CUdevice ordinal)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, flags, ordinal));
}

CUresult birth_create_v3(cuCtxCreate_v3_fn real, CUcontext *context, CUexecAffinityParam *affinity,
                         int count, unsigned flags, CUdevice ordinal)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, affinity, count, flags, ordinal));
}

CUresult birth_create_v4(cuCtxCreate_v4_fn real, CUcontext *context, CUctxCreateParams *params,
                         unsigned flags, CUdevice ordinal)
{
    struct birth birth;
    CUresult result = begin_creating(&birth, context, ordinal);
    if (result != CUDA_SUCCESS)
        return result;
    return finish_creating(&birth, context, real(context, params, flags, ordinal));
}

static CUresult make_primary(cuDevicePrimaryCtxRetain_fn real, CUcontext *context,
                             struct device *device)
{
    struct birth birth;
    CUresult result = begin(&birth, device);
    if (result != CUDA_SUCCESS)
        return result;
    result = real(context, device->ordinal);
    uint64_t refused_bytes = finish(&birth, result == CUDA_SUCCESS ? *context : NULL);
    if (refused_bytes == 0)
        return result;
    /* References from before a reset would keep it alive. */
    context_reset_primary(driver.cuDevicePrimaryCtxReset_v2, device->ordinal);
    driver.cuDevicePrimaryCtxRelease_v2(device->ordinal);
    *context = NULL;
    return refuse(device, refused_bytes, false);
}

CUresult birth_retain_primary(cuDevicePrimaryCtxRetain_fn real, CUcontext *context,
                              CUdevice ordinal)
{
    struct device *device = NULL;
    CUresult result = find_device(context, ordinal, &device);
    if (!device)
        return result == CUDA_SUCCESS ? real(context, ordinal) : result;
    unsigned flags = 0;
    int active = 0;
    bool taken = take_turn(device);
    driver.cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
    result = active ? real(context, ordinal) : make_primary(real, context, device);
    end_turn(device, taken);
    return result;
}

/* A green context retains the primary one, which it would otherwise make unseen. */
CUresult birth_create_green(cuGreenCtxCreate_fn real, CUgreenCtx *green,
                            CUdevResourceDesc resources, CUdevice ordinal, unsigned flags)
{
    struct device *device = NULL;
    CUresult result = find_device(resources ? green : NULL, ordinal, &device);
    if (!device)
        return result == CUDA_SUCCESS ? real(green, resources, ordinal, flags) : result;
    struct place place = {.device = device};
    result = birth_retain_primary(driver.cuDevicePrimaryCtxRetain, &place.context, ordinal);
    if (result != CUDA_SUCCESS)
        return result;

    struct measure measure;
    result = measure_begin(&measure, place, FORECAST_SUNDRY(" for a green context"));
    if (result == CUDA_SUCCESS) {
        result = real(green, resources, ordinal, flags);
        if (!measure_end(&measure, result == CUDA_SUCCESS)) {
            driver.cuGreenCtxDestroy(*green);
            *green = NULL;
            result = CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    context_release_primary(driver.cuDevicePrimaryCtxRelease_v2, ordinal);
    return result;
}

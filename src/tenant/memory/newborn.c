#include "tenant/memory/newborn.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "tenant/capture.h"
#include "tenant/memory/audit.h"
#include "tenant/memory/eviction.h"
#include "tenant/memory/room.h"
#include "tenant/memory/variables.h"
#include "tenant/memory/witness.h"
#include "tenant/mps.h"

#include <stdlib.h>

#define SMALL_CONTEXT_BYTES (128 * MIB_BYTES)
#define ADVICE_STEP_BYTES (64 * MIB_BYTES)
#define SIBLING_NAP_NS (2 * MILLISECOND_NS)
#define SIBLING_PATIENCE_NS (10 * SECOND_NS)
#define SPENT_PATIENCE_NS (100 * MILLISECOND_NS)

/* The last attempt on the device ran out of patience. */
static atomic_bool waited_in_vain[MOST_DEVICES];

static uint64_t stack_bytes(const struct device *device)
{
    return device->resident_threads * FIRST_STACK_BYTES;
}

/* A program cannot go on without a context, so this is an error. */
CUresult newborn_refuse(struct device *device, uint64_t bytes, bool estimated)
{
    static _Atomic int64_t explain_after_ns;
    struct tightest tightest = room_look(device);
    if (!tightest.account)
        return CUDA_ERROR_OUT_OF_MEMORY;
    account_count_refusal(tightest.account);
    if (!room_may_explain(&explain_after_ns))
        return CUDA_ERROR_OUT_OF_MEMORY;

    uint64_t held_bytes = tightest.holdings.used_bytes + tightest.holdings.reserved_bytes;
    uint64_t margin_bytes = estimated ? bytes / 2 : SUNDRIES_BYTES;
    uint64_t advice_bytes = align_up_u64(held_bytes + bytes + margin_bytes, ADVICE_STEP_BYTES);
    log_line(LOG_ERROR,
             "refused a CUDA context: it takes %s%s of GPU memory, and %s. "
             "A quota of %lluM would hold it; add what the program allocates",
             estimated ? "about " : "", format_bytes(bytes).text,
             room_describe_holder(tightest.account, held_bytes, "").text,
             (unsigned long long)(advice_bytes / MIB_BYTES));
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static bool try_for(struct newborn *newborn, uint64_t bytes)
{
    bool granted = room_find(newborn->device, bytes);
    newborn->reserved_bytes = granted ? bytes : 0;
    return granted;
}

/* A context takes about twice its stacks, and we allow for three times. Without room for that, we
 * wait to learn from a sibling that is making one. With none, only trying can tell. A sibling that
 * outlasts our patience may be stopped, so it is waited for in full only once. */
static CUresult reserve(struct newborn *newborn)
{
    struct device *device = newborn->device;
    bool spent = atomic_exchange(&waited_in_vain[device->ordinal], false);
    int64_t until_ns = clock_now_ns() + (spent ? SPENT_PATIENCE_NS : SIBLING_PATIENCE_NS);
    for (;; clock_sleep_ns(SIBLING_NAP_NS)) {
        if (eviction_wait())
            until_ns = clock_now_ns() + SIBLING_PATIENCE_NS;
        uint64_t known_bytes = account_context_bytes(&device->accounts[0]);
        newborn->expected_bytes =
            newborn->variable_bytes + (known_bytes ? known_bytes : 2 * stack_bytes(device));
        if (try_for(newborn, newborn->expected_bytes + (known_bytes ? 0 : stack_bytes(device))))
            return CUDA_SUCCESS;
        struct tightest tightest = room_look(device);
        uint64_t room_bytes = (uint64_t)max_i64(tightest.room_bytes, 0);
        uint64_t least_bytes = newborn->expected_bytes;
        if (!known_bytes && tightest.holdings.used_bytes == 0)
            least_bytes -= stack_bytes(device);
        bool late = clock_now_ns() > until_ns;
        if (late)
            atomic_store(&waited_in_vain[device->ordinal], true);
        if (room_bytes < least_bytes || late)
            return newborn_refuse(device, newborn->expected_bytes, !known_bytes);
        if (tightest.holdings.reserved_bytes < stack_bytes(device) && !known_bytes &&
            known_bytes == account_context_bytes(&device->accounts[0]) &&
            try_for(newborn, excess_u64(room_bytes, tightest.holdings.reserved_bytes)))
            return CUDA_SUCCESS;
    }
}

CUresult newborn_begin(struct newborn *newborn, struct device *device)
{
    *newborn = (struct newborn){.device = device, .variable_bytes = variables_eager_bytes()};
    CUresult result = device ? reserve(newborn) : CUDA_SUCCESS;
    if (!device || result != CUDA_SUCCESS)
        return result;
    /* Opening NVML hides behind the making of the context, unless we may need figures from before.
     */
    newborn->opening = witness_send_for(device);
    struct holdings holdings = room_look(device).holdings;
    bool has_siblings = holdings.used_bytes + holdings.reserved_bytes > newborn->reserved_bytes;
    if (newborn->opening && witness_is_expected(device) && !has_siblings &&
        !variables_load_eagerly() && mps_role_on(device->ordinal) != MPS_CLIENT)
        return CUDA_SUCCESS;
    newborn->gauge = witness_borrow(device, newborn->opening);
    newborn->opening = NULL;
    newborn->processes_before = gauge_processes(newborn->gauge);
    if (!gauge_card_bytes(newborn->gauge, &newborn->card_before_bytes))
        newborn->card_before_bytes = 0;
    return CUDA_SUCCESS;
}

/* Workers often start together, so what the whole card grew by is believed only where one context
 * could explain it. One that loads all the program's code can be of any size. */
static uint64_t size_by_card(const struct newborn *newborn, struct place place)
{
    uint64_t bytes = 0;
    if (newborn->card_before_bytes && gauge_card_bytes(newborn->gauge, &bytes))
        bytes = excess_u64(bytes, newborn->card_before_bytes);
    else
        bytes = audit_unexplained_bytes(place, newborn->reserved_bytes);
    uint64_t most_bytes = newborn->expected_bytes + (newborn->expected_bytes / 2);
    bool believable =
        bytes >= stack_bytes(newborn->device) &&
        (bytes <= most_bytes || (newborn->card_before_bytes && variables_load_eagerly()));
    /* A sibling may have learned the size since our forecast. Failing that, on a small card what
     * every context takes outweighs its stacks. */
    uint64_t known_bytes = account_context_bytes(&newborn->device->accounts[0]);
    uint64_t least_bytes = known_bytes ? newborn->variable_bytes + known_bytes
                                       : min_u64(most_bytes, SMALL_CONTEXT_BYTES);
    return believable ? bytes : max_u64(newborn->expected_bytes, least_bytes);
}

/* Returns what the context took. */
static uint64_t charge(const struct newborn *newborn, CUcontext context)
{
    struct device *device = newborn->device;
    struct place place;
    struct visit visit;
    place_of(context, &place);
    place.device = device;
    if (visit_begin(&visit, context)) {
        witness_identify(device, newborn->gauge, newborn->processes_before);
        visit_end(&visit);
    }
    /* Beside another context, the change that we find may be partly another thread's doing. */
    book_lock();
    bool is_first = tally_measured_bytes(device) == 0;
    book_unlock();
    struct finding finding =
        audit_new_context(place, newborn->gauge, newborn->expected_bytes, newborn->reserved_bytes);
    if (finding.bytes == 0)
        finding = audit_assume(place, size_by_card(newborn, place), newborn->reserved_bytes);
    for (int level = 0; is_first && level < device->levels; level++) {
        if (finding.exact && finding.bytes >= newborn->variable_bytes + stack_bytes(device))
            account_note_context(&device->accounts[level], finding.bytes - newborn->variable_bytes);
    }
    return finding.bytes;
}

uint64_t newborn_end(struct newborn *newborn, CUcontext context)
{
    struct device *device = newborn->device;
    if (!device)
        return 0;
    if (newborn->opening)
        newborn->gauge = witness_borrow(device, newborn->opening);
    uint64_t bytes = context ? charge(newborn, context) : 0;
    room_release(device, newborn->reserved_bytes);
    bool fits = bytes <= newborn->reserved_bytes || room_look(device).room_bytes >= 0;
    free(newborn->processes_before);
    witness_give_back(device, newborn->gauge);
    return fits ? 0 : bytes;
}

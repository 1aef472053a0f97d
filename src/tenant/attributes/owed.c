#include "tenant/attributes/owed.h"

#include "ledger/calls.h"
#include "tenant/attributes/roll.h"
#include "tenant/nodes.h"
#include "tenant/partition/green.h"

#define SHARED_BIT (UINT32_C(1) << CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)

_Atomic uint32_t owed_least_bytes = OWED_NONE;

static size_t owed_count; /* under the roll's lock */

void owed_incur(struct setting *setting, int shared_bytes)
{
    owed_count += !setting->owed;
    setting->owed = true;
    setting->shared_bytes = shared_bytes;
    if ((uint32_t)shared_bytes < atomic_load(&owed_least_bytes))
        atomic_store(&owed_least_bytes, (uint32_t)shared_bytes);
}

void owed_cancel(struct setting *setting)
{
    if (setting->owed && --owed_count == 0)
        atomic_store(&owed_least_bytes, OWED_NONE);
    setting->owed = false;
}

void owed_count_saved_calls(int change)
{
    for (int level = 0; level < session.levels; level++)
        ledger_count_saved_calls(&session.presences[level].ledger, change);
}

/* The size is one that the driver allows, so this fails only where every later call does. */
static void pay(struct setting *setting)
{
    const CUfunction_attribute which = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const struct subject *subject = setting->subject;
    roll_claim(setting);
    subject->family->lowerings_begun += subject->is_kernel;
    roll_leave_for_driver();
    if (subject->is_kernel)
        driver.cuKernelSetAttribute(which, setting->shared_bytes, subject->handle,
                                    setting->ordinal);
    else
        driver.cuFuncSetAttribute(subject->handle, which, setting->shared_bytes);
    roll_return_from_driver();
    subject->family->lowerings_ended += subject->is_kernel;
    setting->told |= SHARED_BIT;
    owed_count_saved_calls(-1);
    owed_cancel(setting);
    roll_release(setting);
}

/* A function that has a size of its own only as far as the program knows. */
static struct setting *leaning_on_kernels(const struct family *family)
{
    for (const struct subject *function = family->functions; function; function = function->next) {
        struct setting *setting = function->settings;
        if (setting && setting->owed && !(setting->told & SHARED_BIT))
            return setting;
    }
    return NULL;
}

/* One step towards a setting's being neither busy nor owed. It gives the lock up for a while. */
static void advance(struct setting *setting)
{
    const struct subject *subject = setting->subject;
    struct setting *first =
        subject->is_kernel && !setting->busy ? leaning_on_kernels(subject->family) : NULL;
    if (first)
        setting = first;
    if (setting->busy)
        roll_await_release();
    else
        pay(setting);
}

static struct setting *exceeded_in(const struct subject *subject, size_t shared_bytes,
                                   CUdevice ordinal)
{
    for (struct setting *setting = subject->settings; setting; setting = setting->next) {
        if (setting->owed && shared_bytes > (size_t)setting->shared_bytes &&
            (ordinal == ROLL_NO_DEVICE || !subject->is_kernel || setting->ordinal == ordinal))
            return setting;
    }
    return NULL;
}

/* An owed size that may rule this use, and is too small for it. */
static struct setting *exceeded(const struct subject *subject, size_t shared_bytes,
                                CUdevice ordinal)
{
    const struct setting *own = subject->settings;
    struct setting *found = exceeded_in(subject, shared_bytes, ordinal);
    if (!subject->is_kernel && own && (own->owed || (own->told & SHARED_BIT)))
        return found;
    const struct family *family = subject->family;
    for (const struct subject *kin = subject->is_kernel ? family->functions : family->kernels;
         kin && !found; kin = kin->next)
        found = exceeded_in(kin, shared_bytes, ordinal);
    return found;
}

/* Where a kernel would run, or ROLL_NO_DEVICE if that is not the current context's device. */
static CUdevice ask_device(struct size_use use)
{
    CUcontext current = NULL;
    CUdevice ordinal = 0;
    bool named = use.stream && use.stream != CU_STREAM_LEGACY && use.stream != CU_STREAM_PER_THREAD;
    roll_leave_for_driver();
    bool known = driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS &&
                 driver.cuCtxGetDevice(&ordinal) == CUDA_SUCCESS &&
                 (!named || green_stream_context(driver.cuStreamGetCtx, use.stream, &use.context) ==
                                CUDA_SUCCESS);
    roll_return_from_driver();
    return known && (!use.context || use.context == current) ? ordinal : ROLL_NO_DEVICE;
}

/* NULL for a handle that the driver refuses, or when nothing is owed any more. */
static struct subject *meet(void *handle)
{
    const CUfunction_attribute which = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    struct subject *subject = roll_find(handle);
    if (subject)
        return subject;
    int bytes = 0;
    CUdevice ordinal = 0;
    roll_leave_for_driver();
    /* A kernel need have no code for another card than the one in use. */
    driver.cuCtxGetDevice(&ordinal);
    bool is_kernel = driver.cuKernelGetAttribute &&
                     driver.cuKernelGetAttribute(&bytes, which, handle, ordinal) == CUDA_SUCCESS;
    bool valid = is_kernel || driver.cuFuncGetAttribute(&bytes, which, handle) == CUDA_SUCCESS;
    roll_return_from_driver();
    if (valid && !(subject = roll_enter(handle, is_kernel)))
        owed_pay_all();
    return subject;
}

void owed_before_use_slowly(void *handle, size_t shared_bytes, CUstream stream, CUcontext context)
{
    const struct size_use use = {handle, shared_bytes, stream, context};
    if (!use.handle || roll_is_calling)
        return;
    CUdevice ordinal = ROLL_NO_DEVICE;
    bool placed = false;
    roll_lock();
    for (const struct subject *subject = NULL; (subject = meet(use.handle));) {
        struct setting *setting = exceeded(subject, use.shared_bytes, ordinal);
        if (!setting)
            break;
        if (subject->is_kernel && !placed)
            ordinal = ask_device(use);
        else
            advance(setting);
        placed = true;
    }
    roll_unlock();
}

CUresult owed_before_node_change(CUgraphNode node)
{
    bool matters = node && atomic_load(&owed_least_bytes) != OWED_NONE;
    return matters ? owed_before_attempt(nodes_attempt(node)) : CUDA_SUCCESS;
}

static bool prepare_node(const struct attempt *attempt, void *unused)
{
    (void)unused;
    owed_before_attempt(*attempt);
    return false;
}

void owed_before_graph_check(CUgraph graph)
{
    if (graph && atomic_load(&owed_least_bytes) != OWED_NONE)
        nodes_search(graph, prepare_node, NULL);
}

/* A handle that is entered meanwhile is in use, and so not one that is ending. */
static void strike(bool (*matches)(const struct subject *, const void *), const void *home)
{
    const struct striking striking = {roll_next_serial(), matches, home};
    for (struct setting *setting = NULL; (setting = roll_strike(&striking));)
        advance(setting);
}

static bool is_any(const struct subject *subject, const void *home)
{
    (void)subject;
    (void)home;
    return true;
}

/* With no module, every function may be. */
static bool may_be_in_module(const struct subject *subject, const void *module)
{
    return !subject->is_kernel && (!module || !subject->home || subject->home == module);
}

/* Nothing tells a library's functions from the rest. */
static bool may_be_in_library(const struct subject *subject, const void *library)
{
    return !subject->is_kernel || !subject->home || subject->home == library;
}

void owed_pay_all(void)
{
    strike(is_any, NULL);
}

static void before_end(bool (*matches)(const struct subject *, const void *), const void *home)
{
    if (roll_is_calling)
        return;
    roll_lock();
    strike(matches, home);
    roll_unlock();
}

void owed_before_module_ends(const void *module)
{
    before_end(may_be_in_module, module);
}

void owed_before_library_ends(CUlibrary library)
{
    before_end(may_be_in_library, library);
}

void owed_before_context_ends(void)
{
    before_end(may_be_in_module, NULL);
}

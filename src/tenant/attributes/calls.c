#include "tenant/attributes/calls.h"

#include "tenant/attributes/owed.h"
#include "tenant/attributes/roll.h"
#include "tenant/diagnosis/diagnosis.h"
#include "tenant/diagnosis/notes.h"
#include "tenant/memory/code.h"

#define SHARED CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
/* What setting a later one again does is not known. */
#define LAST_SETTABLE CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE

struct request {
    void *handle;
    bool is_kernel;
    CUdevice ordinal;
    CUfunction_attribute which;
    int value;
};

static atomic_uint cache_epoch;

void attributes_note_cache_config(void)
{
    atomic_fetch_add(&cache_epoch, 1);
}

static CUresult send(const struct request *request)
{
    return request->is_kernel
               ? driver.cuKernelSetAttribute(request->which, request->value, request->handle,
                                             request->ordinal)
               : driver.cuFuncSetAttribute(request->handle, request->which, request->value);
}

/* The driver's value. It gives the roll's lock up for a while. */
static bool ask(const struct request *request, int *value)
{
    roll_leave_for_driver();
    CUresult result =
        request->is_kernel
            ? driver.cuKernelGetAttribute(value, request->which, request->handle, request->ordinal)
            : driver.cuFuncGetAttribute(value, request->which, request->handle);
    roll_return_from_driver();
    return result == CUDA_SUCCESS;
}

/* The request's setting, entered on the roll. NULL when the call is the driver's alone to answer.
 */
static struct setting *find(const struct request *request)
{
    struct subject *subject = roll_find(request->handle);
    bool fits = subject && subject->is_kernel == request->is_kernel;
    struct setting *setting = fits ? roll_setting(subject, request->ordinal) : NULL;
    if (setting || !ask(request, &(int){0}))
        return setting;

    subject = roll_enter(request->handle, request->is_kernel);
    if (subject && subject->is_kernel == request->is_kernel) {
        setting = roll_setting(subject, request->ordinal);
        setting = setting ? setting : roll_add_setting(subject, request->ordinal);
    }
    /* What the call then reaches is not known, so the driver must be right about everything. */
    if (!setting)
        owed_pay_all();
    return setting;
}

static bool was_told(const struct setting *setting, CUfunction_attribute which)
{
    return setting->told & (UINT32_C(1) << which);
}

static bool can_skip(struct setting *setting, const struct request *request)
{
    unsigned epoch = atomic_load(&cache_epoch);
    if (setting->cache_epoch != epoch)
        setting->told &= UINT32_C(1) << SHARED;
    setting->cache_epoch = epoch;
    int value = 0;
    return was_told(setting, request->which) && ask(request, &value) && value == request->value;
}

static bool can_owe(struct setting *setting, const struct request *request)
{
    const struct family *family = setting->subject->family;
    unsigned lowerings = family->lowerings_ended;
    int allowed_bytes = 0;
    if (request->value < 0 || !ask(request, &allowed_bytes) || request->value > allowed_bytes)
        return false;

    /* Until a function is given a size of its own, it has its kernel's, whatever that becomes. */
    bool follows_kernel = !request->is_kernel && !was_told(setting, SHARED);
    if (follows_kernel && family->lowerings_begun != lowerings)
        return false;
    if (follows_kernel || request->value < allowed_bytes)
        owed_incur(setting, request->value);
    else
        owed_cancel(setting);
    return true;
}

/* The setting is claimed. */
static CUresult apply(struct setting *setting, const struct request *request)
{
    if (request->which == SHARED ? can_owe(setting, request) : can_skip(setting, request)) {
        owed_count_saved_calls(1);
        return CUDA_SUCCESS;
    }
    roll_leave_for_driver();
    CUresult result = send(request);
    roll_return_from_driver();
    if (result == CUDA_SUCCESS) {
        setting->told |= UINT32_C(1) << request->which;
        if (request->which == SHARED)
            owed_cancel(setting);
    }
    return result;
}

static CUresult set(const struct request *request)
{
    if (!session.elides || roll_is_calling || !request->handle || request->which < SHARED ||
        request->which > LAST_SETTABLE)
        return send(request);

    roll_lock();
    struct setting *setting = NULL;
    while ((setting = find(request)) && setting->busy)
        roll_await_release();
    if (!setting) {
        roll_unlock();
        return send(request);
    }
    roll_claim(setting);
    CUresult result = apply(setting, request);
    roll_release(setting);
    roll_unlock();
    return result;
}

CUresult attributes_set_function(cuFuncSetAttribute_fn real, CUfunction function,
                                 CUfunction_attribute which, int value)
{
    (void)real;
    return set(&(struct request){function, false, ROLL_NO_DEVICE, which, value});
}

CUresult attributes_set_kernel(cuKernelSetAttribute_fn real, CUfunction_attribute which, int value,
                               CUkernel kernel, CUdevice ordinal)
{
    (void)real;
    CUresult result = code_preload_on(ordinal, kernel);
    if (result != CUDA_SUCCESS)
        return result;
    return set(&(struct request){kernel, true, ordinal, which, value});
}

static bool may_be_owed(CUfunction_attribute which)
{
    return which == SHARED && atomic_load(&owed_least_bytes) != OWED_NONE && !roll_is_calling;
}

static bool find_owed(const void *handle, CUdevice ordinal, int *shared_bytes)
{
    roll_lock();
    const struct subject *subject = roll_find(handle);
    const struct setting *setting = subject ? roll_setting(subject, ordinal) : NULL;
    bool owed = setting && setting->owed;
    if (owed)
        *shared_bytes = setting->shared_bytes;
    roll_unlock();
    return owed;
}

/* The roll is read first, because a size that is paid meanwhile stays the program's. */
CUresult attributes_get_function(cuFuncGetAttribute_fn real, int *value, CUfunction_attribute which,
                                 CUfunction function)
{
    if (!may_be_owed(which))
        return real(value, which, function);
    int shared_bytes = 0;
    bool owed = find_owed(function, ROLL_NO_DEVICE, &shared_bytes);
    CUresult result = real(value, which, function);
    if (result != CUDA_SUCCESS)
        return result;
    if (owed) {
        *value = shared_bytes;
        return CUDA_SUCCESS;
    }
    /* It may have the size of a kernel. */
    owed_before_query(function, (size_t)*value);
    return real(value, which, function);
}

CUresult attributes_get_kernel(cuKernelGetAttribute_fn real, int *value, CUfunction_attribute which,
                               CUkernel kernel, CUdevice ordinal)
{
    int shared_bytes = 0;
    bool owed = may_be_owed(which) && find_owed(kernel, ordinal, &shared_bytes);
    CUresult result = real(value, which, kernel, ordinal);
    if (result == CUDA_SUCCESS && owed)
        *value = shared_bytes;
    return result;
}

CUresult attributes_set_legacy_size(cuFuncSetSharedSize_fn real, CUfunction function,
                                    unsigned bytes)
{
    owed_before_query(function, bytes);
    CUresult result = real(function, bytes);
    if (result == CUDA_SUCCESS)
        notes_set_shared(function, bytes);
    return result;
}

CUresult attributes_set_node(cuGraphKernelNodeSetAttribute_fn real, CUgraphNode node,
                             CUlaunchAttributeID which, const CUlaunchAttributeValue *value)
{
    owed_before_node_change(node);
    CUresult result = real(node, which, value);
    return result == CUDA_SUCCESS ? result : diagnose_node_attribute(node, which, value, result);
}

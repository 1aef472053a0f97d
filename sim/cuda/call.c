#include "cuda/call.h"

#include "cuda/checkpoint.h"
#include "cuda/code/library.h"
#include "cuda/context.h"
#include "cuda/device.h"
#include "cuda/graph/capture.h"
#include "cuda/journal.h"
#include "cuda/memory/physical.h"
#include "cuda/mps.h"
#include "engine/waiting.h"
#include "machine/machine.h"
#include "veto.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_PER_THREAD_VERSION = 7000,
    KNOWN_LOOKUP_FLAGS = 3
};

_Thread_local const struct export *this_call;

static bool settings_read, settings_good, initialised, forked;
static struct error settings_error;
static long counted_calls;
static _Thread_local CUresult fate_on_entry;

static bool is_named(const struct export *function, const char *name)
{
    return strcmp(function->symbol, name) == 0 || strcmp(function->base, name) == 0;
}

static bool check_failing_function(struct error *error)
{
    const char *name = settings.fail_function;
    bool known = !*name || strncmp(name, "nvml", 4) == 0;
    for (size_t i = 0; i < export_count && !known; i++)
        known = is_named(&exports[i], name);
    return known || fail(error, "TRANCHE_SIM_FAIL names '%s', which is no driver function", name);
}

static bool is_set_to_fail(const struct export *function)
{
    return settings.fail_call &&
           (!*settings.fail_function || is_named(function, settings.fail_function)) &&
           ++counted_calls == settings.fail_call;
}

static CUresult planned_failure(const struct export *function)
{
    if (!is_set_to_fail(function) && !is_vetoed(function->symbol))
        return CUDA_SUCCESS;
    if (settings.hangs) {
        for (;;)
            pause();
    }
    bool allocates = strstr(function->base, "Alloc") || strstr(function->base, "Create");
    return allocates ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}

CUresult call_enter(const struct export *function)
{
    this_call = function;
    if (forked)
        return call_check(function->needs);
    driver_lock();
    if (!settings_read) {
        settings_good = settings_load(&settings_error) && check_failing_function(&settings_error);
        settings_read = true;
    }
    checkpoint_enter_call(function->base);
    physical_check_descriptors();
    fate_on_entry = mps_apply_fate();
    TRY(planned_failure(function));
    return call_check(function->needs);
}

CUresult call_check(enum needs needs)
{
    if (needs == NOTHING)
        return CUDA_SUCCESS;
    if (!initialised || forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (in_host_callback()) {
        note_misuse("the driver from a host function");
        return CUDA_ERROR_NOT_PERMITTED;
    }
    if (needs == INIT)
        return CUDA_SUCCESS;
    struct context *context = NULL;
    TRY(context_find(NULL, &context));
    return needs == UNSAFE ? capture_allow_unsafe_call() : CUDA_SUCCESS;
}

bool call_enter_uncounted(void)
{
    if (forked)
        return false;
    driver_lock();
    physical_check_descriptors();
    fate_on_entry = mps_apply_fate();
    return initialised;
}

CUresult call_leave(CUresult result)
{
    if (forked)
        return result;
    /* A wait that the client's end cut short has not succeeded. */
    if (result == CUDA_SUCCESS && fate_on_entry == CUDA_SUCCESS)
        result = mps_apply_fate();
    if (result != CUDA_SUCCESS && this_call &&
        (result != CUDA_ERROR_NOT_READY || !strstr(this_call->base, "Query")))
        journal_add("Returning %d from %s", (int)result, this_call->symbol);
    checkpoint_leave_call();
    driver_unlock();
    return result;
}

/* The lock may belong to a thread that the child does not have, so the child never takes it. */
static void enter_child(void)
{
    forked = true;
    machine_close();
}

CUresult call_init(unsigned flags)
{
    struct error error;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (initialised)
        return CUDA_SUCCESS;
    if (!settings_good) {
        complain("%s", settings_error.text);
        return CUDA_ERROR_INVALID_VALUE;
    }
    TRY(device_choose_visible(NULL));
    if (!machine_open(&error) || !machine_join(&error)) {
        complain("%s", error.text);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    pthread_atfork(NULL, NULL, enter_child);
    TRY(mps_join());
    library_read_loading_mode();
    engine_start((double)mps_limit_sms(settings.model->sms) / settings.model->sms);
    checkpoint_start();
    initialised = true;
    return CUDA_SUCCESS;
}

static int first_version(const struct export *row)
{
    bool early_twin = row->stream0 == PER_THREAD && row->since < FIRST_PER_THREAD_VERSION;
    return early_twin ? FIRST_PER_THREAD_VERSION : row->since;
}

/* The newest ABI that the version knows. `named` says whether any version has one. */
static const struct export *choose(const char *name, int version, enum stream0 stream0, bool *named)
{
    const struct export *best = NULL;
    for (const struct export *row = exports; row < exports + export_count; row++) {
        if (row->stream0 != stream0 || row->since > settings.driver_version ||
            strcmp(row->base, name) != 0)
            continue;
        *named = true;
        if (first_version(row) <= version && (!best || row->since > best->since))
            best = row;
    }
    return best;
}

CUresult call_find_function(const char *name, void **address, int version, cuuint64_t flags,
                            CUdriverProcAddressQueryResult *status)
{
    if (!name || !address || version > settings.driver_version || flags > KNOWN_LOOKUP_FLAGS)
        return CUDA_ERROR_INVALID_VALUE;
    bool named = false;
    const struct export *row = NULL;
    if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        row = choose(name, version, PER_THREAD, &named);
    if (!named)
        row = choose(name, version, LEGACY, &named);
    *address = row ? (void *)row->address : NULL;
    if (status && row)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    else if (status)
        *status = named ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                        : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult call_require_function(const char *name, void **address, int version, cuuint64_t flags)
{
    TRY(call_find_function(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

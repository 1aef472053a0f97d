#include "driver/checkpoint.h"

#include "base/units.h"
#include "driver/bare.h"
#include "driver/driver.h"
#include "driver/variables.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION_MAJOR = 1000,
    VERSION_MINOR = 10
};

#define AS_FIELD(symbol, params) CUresult(*symbol) params;
#define AS_ROW(symbol, params) {#symbol, (void *)&cuda.symbol},

static struct {
    CHECKPOINT_CALLS(AS_FIELD)
} cuda;
static bool started;

/* Returns a symbol that is missing, or NULL. */
static const char *bind_symbols(void *library)
{
    const struct {
        const char *symbol;
        void *field;
    } rows[] = {CHECKPOINT_CALLS(AS_ROW)};

    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        void *address = bare_symbol(library, rows[i].symbol);
        memcpy(rows[i].field, (void *)&address, sizeof address);
        if (!address)
            missing = rows[i].symbol;
    }
    return missing;
}

bool checkpoint_open(struct error *error)
{
    if (started)
        return true;
    void *library = dlopen(DRIVER_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "no NVIDIA driver was found (%s)", dlerror());
    const char *missing = bind_symbols(library);
    int version = CHECKPOINT_SINCE;
    if (cuda.cuDriverGetVersion && cuda.cuDriverGetVersion(&version) == CUDA_SUCCESS &&
        version < CHECKPOINT_SINCE)
        return fail(error, "the driver is for CUDA %d.%d, and eviction needs 12.8 (driver 570)",
                    version / VERSION_MAJOR, version % VERSION_MAJOR / VERSION_MINOR);
    if (missing)
        return fail(error, DRIVER_SONAME " lacks %s; eviction needs driver 570 or newer", missing);

    /* A restore needs the tenant's cards started, and ours may be others or none. */
    unsetenv(VARIABLE_VISIBLE);
    CUresult result = cuda.cuInit(0);
    started = result == CUDA_SUCCESS;
    return started || fail(error, "CUDA cannot start (%s)", checkpoint_error_name(result).text);
}

CUresult checkpoint_state(int pid, CUprocessState *state)
{
    return cuda.cuCheckpointProcessGetState(pid, state);
}

CUresult checkpoint_take_step(int pid, enum checkpoint_step step)
{
    switch (step) {
    case CHECKPOINT_LOCK:
        return cuda.cuCheckpointProcessLock(
            pid, &(CUcheckpointLockArgs){.timeoutMs = CHECKPOINT_LOCK_TIMEOUT_S *
                                                      (SECOND_NS / MILLISECOND_NS)});
    case CHECKPOINT_MOVE:
        return cuda.cuCheckpointProcessCheckpoint(pid, &(CUcheckpointCheckpointArgs){0});
    case CHECKPOINT_RESTORE:
        return cuda.cuCheckpointProcessRestore(pid, &(CUcheckpointRestoreArgs){0});
    default:
        return cuda.cuCheckpointProcessUnlock(pid, &(CUcheckpointUnlockArgs){0});
    }
}

struct short_text checkpoint_error_name(CUresult result)
{
    struct short_text out;
    const char *name = NULL;
    if (cuda.cuGetErrorName(result, &name) == CUDA_SUCCESS && name)
        (void)snprintf(out.text, sizeof out.text, "%s", name);
    else
        (void)snprintf(out.text, sizeof out.text, "CUDA error %d", (int)result);
    return out;
}

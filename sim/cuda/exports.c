#include "cuda/exports.h"

#include "cuda/checkpoint.h"
#include "cuda/code/library.h"
#include "cuda/code/occupancy.h"
#include "cuda/code/shape.h"
#include "cuda/code/tuning.h"
#include "cuda/current.h"
#include "cuda/device.h"
#include "cuda/event.h"
#include "cuda/graph/capture.h"
#include "cuda/graph/executable.h"
#include "cuda/graph/node.h"
#include "cuda/green.h"
#include "cuda/journal.h"
#include "cuda/launch.h"
#include "cuda/memory/array.h"
#include "cuda/memory/ipc.h"
#include "cuda/memory/mapping.h"
#include "cuda/memory/memory.h"
#include "cuda/memory/physical.h"
#include "cuda/memory/pool.h"
#include "cuda/observer.h"
#include "cuda/resource.h"
#include "cuda/transfer.h"
#include "engine/waiting.h"
#include "extension.h"
#include "machine/machine.h"
#include "machine/settings.h"

/* The signatures are the driver's, whatever use the model has for each parameter. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

#define EXPORT __attribute__((visibility("default")))

#define IN(handle, action) ((found = stream_find(handle, &on)) ? found : (action))
#define ON(handle, action) ((found = stream_find_for_work(handle, &on)) ? found : (action))

#define AS_CONTEXT(green, action) ((found = green_context(green, &converted)) ? found : (action))
#define ON_DEVICE(device, action) ((found = device_check(device)) ? found : (action))
#define AFTER_INIT(action) ((found = call_check(INIT)) ? found : (action))

static observer_fn *_Atomic observer;

static void observe(const char *symbol, bool returning)
{
    observer_fn *tell = observer;
    if (tell)
        tell(symbol, returning);
}

#define INDEX(symbol, ...) INDEX_##symbol,
enum {
    EXPORTS(INDEX) EXPORT_COUNT
};

#define DEFINE(symbol, base, since, stream0, needs, params, result) \
    EXPORT CUresult symbol params;                                  \
    CUresult symbol params                                          \
    {                                                               \
        __attribute__((unused)) struct stream *on = NULL;           \
        __attribute__((unused)) CUcontext converted = NULL;         \
        observe(#symbol, false);                                    \
        CUresult found = call_enter(&exports[INDEX_##symbol]);      \
        found = call_leave(found ? found : (result));               \
        observe(#symbol, true);                                     \
        return found;                                               \
    }
EXPORTS(DEFINE)

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

#define ROW(symbol, base, since, stream0, needs, params, result) \
    {#symbol, #base, since, stream0, needs, (void (*)(void))(symbol)},
const struct export exports[] = {EXPORTS(ROW)};
const size_t export_count = EXPORT_COUNT;

EXPORT int simBusyNanoseconds(int device, uint64_t *ns)
{
    CUresult result =
        call_enter_uncounted() ? device_busy_ns(device, ns) : CUDA_ERROR_NOT_INITIALIZED;
    return (int)call_leave(result);
}

EXPORT uint64_t simHeldBytes(int device)
{
    bool known = call_enter_uncounted() && device_check(device) == CUDA_SUCCESS;
    uint64_t bytes = known ? machine_held_bytes(device_card(device)) : UINT64_MAX;
    call_leave(CUDA_SUCCESS);
    return bytes;
}

EXPORT uint64_t simPeakBytes(int device)
{
    bool known = call_enter_uncounted() && device_check(device) == CUDA_SUCCESS;
    uint64_t bytes = known ? machine->cards[device_card(device)].peak_bytes : UINT64_MAX;
    call_leave(CUDA_SUCCESS);
    return bytes;
}

EXPORT uint64_t simMisuseCount(void)
{
    call_enter_uncounted();
    uint64_t count = misuse_count();
    call_leave(CUDA_SUCCESS);
    return count;
}

EXPORT void simObserveCalls(observer_fn *function)
{
    observer = function;
}
